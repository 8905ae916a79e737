gputwin_layer(hardware gputwin_base)
