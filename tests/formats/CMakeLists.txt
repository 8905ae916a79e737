gputwin_tests(formats . gputwin_fuzz_harness)
