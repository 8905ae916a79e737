gputwin_tests(viz . gputwin_viewer)
if(TARGET gputwin-view)
  add_dependencies(viz-tests gputwin-view)
endif()
