gputwin_tests(packaging .)
target_compile_definitions(packaging-tests PRIVATE
  GPUTWIN_CMAKE="${CMAKE_COMMAND}" GPUTWIN_CPACK="${CMAKE_CPACK_COMMAND}" GPUTWIN_COMPILER="${CMAKE_CXX_COMPILER}")

# A test builds it against an installed gputwin. This target gives the linter its flags.
add_executable(own-policy EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/packaging/own-policy/main.cpp)
target_link_libraries(own-policy PRIVATE gputwin_sim)
