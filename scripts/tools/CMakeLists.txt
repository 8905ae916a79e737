add_executable(gputwin-schema EXCLUDE_FROM_ALL schema.cpp)
target_link_libraries(gputwin-schema PRIVATE gputwin_formats)
