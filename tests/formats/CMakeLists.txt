gputwin_tests(formats .)
# The fuzzer's harness is built here too, so that it keeps up with the parsers.
file(GLOB harness CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/fuzz/*.cpp)
target_sources(formats-tests PRIVATE ${harness})
