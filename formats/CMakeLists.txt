gputwin_layer(formats gputwin_traces)
