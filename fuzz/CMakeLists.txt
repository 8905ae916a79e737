# The tests link the harness too, so that it keeps up with the parsers.
add_library(gputwin_fuzz_harness STATIC EXCLUDE_FROM_ALL bounds.cpp entry.cpp parsers.cpp)
gputwin_unity(gputwin_fuzz_harness)
target_link_libraries(gputwin_fuzz_harness PUBLIC gputwin_study gputwin_viz fmt::fmt)

if(GPUTWIN_FUZZ)
  add_executable(gputwin-fuzz $<TARGET_OBJECTS:gputwin_fuzz_harness>)
  target_link_libraries(gputwin-fuzz PRIVATE gputwin_study gputwin_viz)
  target_link_options(gputwin-fuzz PRIVATE -fsanitize=fuzzer)
endif()
