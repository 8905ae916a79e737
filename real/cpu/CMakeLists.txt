set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
find_package(Threads REQUIRED)
pkg_check_modules(OpenBLAS QUIET IMPORTED_TARGET openblas)
if(NOT MPI_CXX_FOUND OR NOT OpenBLAS_FOUND)
  message(STATUS "No CPU back end: it needs OpenBLAS and Open MPI")
  return()
endif()

add_executable(gputwin-rank-cpu cpu_device.cpp mpi_network.cpp ring.cpp sweeps.cpp)
target_link_libraries(gputwin-rank-cpu PRIVATE gputwin_real MPI::MPI_CXX PkgConfig::OpenBLAS Threads::Threads)
# Sums and exponentials are vectorised only with these.
set_source_files_properties(sweeps.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffast-math;-fopenmp-simd")
add_dependencies(hardware gputwin-rank-cpu)
