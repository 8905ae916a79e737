option(GPUTWIN_CUDA "Build the CUDA back end where the toolkit and NCCL are found" ON)
set(GPUTWIN_CUDA_ARCH all-major CACHE STRING "What nvcc's -arch gets; sm_90, say, builds faster")
if(NOT GPUTWIN_CUDA)
  return()
endif()

if(DEFINED ENV{CUDA_HOME} AND NOT DEFINED CUDAToolkit_ROOT)
  set(CUDAToolkit_ROOT $ENV{CUDA_HOME})
endif()
find_package(Threads REQUIRED)
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cublasLt)
  message(STATUS "No CUDA back end: it needs CUDA 12 or later with cuBLAS (set CUDA_HOME)")
  return()
endif()
# First where the user says and in the toolkit, and only then wherever CMake looks.
set(nccl_places ${NCCL_ROOT} $ENV{NCCL_ROOT} $ENV{CUDA_HOME} ${CUDAToolkit_BIN_DIR}/..)
foreach(scope NO_DEFAULT_PATH "")
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_places} PATH_SUFFIXES include ${scope})
  # NVIDIA's Python package has only the numbered name.
  find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR HINTS ${nccl_places} PATH_SUFFIXES lib lib64 ${scope})
endforeach()
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  message(STATUS "No CUDA back end: it needs NCCL (set NCCL_ROOT)")
  return()
endif()

# nvcc is called directly: as a CMake language it would inherit C++20 and the host's warning flags, and refuse both.
set(kernels ${CMAKE_CURRENT_BINARY_DIR}/kernels.o)
add_custom_command(
  OUTPUT ${kernels}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -std=c++17 -O2 -arch=${GPUTWIN_CUDA_ARCH}
          -Wno-deprecated-gpu-targets -Xcompiler -fPIC -I ${PROJECT_SOURCE_DIR}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o ${kernels}
  DEPENDS kernels.cu kernels.hpp ../device/formulas.hpp
  COMMENT "Building CUDA object kernels.o"
  VERBATIM)

add_executable(gputwin-rank-cuda cuda_device.cpp nccl_communicator.cpp nvml.cpp products.cpp ${kernels})
target_include_directories(gputwin-rank-cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(gputwin-rank-cuda PRIVATE gputwin_real
  CUDA::cudart_static CUDA::cublas CUDA::cublasLt ${NCCL_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})

# conda-forge's NCCL needs the newer C++ library that lies beside it.
cmake_path(GET NCCL_LIBRARY PARENT_PATH nccl_folder)
target_link_directories(gputwin-rank-cuda PRIVATE ${nccl_folder})
add_dependencies(hardware gputwin-rank-cuda)
