find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

gputwin_layer(traces gputwin_workloads)
target_include_directories(gputwin_traces SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
