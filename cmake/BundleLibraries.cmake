# Makes CPack's staged tree run wherever it is unpacked: its programs get their libraries, and a relative path to them.

set(tree ${CPACK_TEMPORARY_DIRECTORY})
find_program(PATCHELF patchelf REQUIRED)
# Static libraries are of use only beside the development files of their dependencies.
file(REMOVE_RECURSE ${tree}/include ${tree}/lib ${tree}/lib64)

# What belongs to the machine: its C library, its display and graphics driver, its CUDA, and the MPI of its mpirun.
set(machines_own "^ld-linux" "^lib(c|dl|m|mvec|pthread|resolv|rt|util)\\.so" "^lib(E?GL|OpenGL|X|xcb|wayland|fontconfig)"
  "^lib(cublas|cuda|nccl|nv)" "^lib(mpi|open-)")
# The system's C++ library is as new as its C library, and an older copy would break the graphics driver.
set(systems_cxx "^(/usr)?/lib.*/lib(stdc\\+\\+|gcc_s)\\.so")
file(GLOB programs ${tree}/bin/*)
set(libraries)
foreach(program IN LISTS programs)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR needed
    PRE_EXCLUDE_REGEXES ${machines_own} POST_EXCLUDE_REGEXES ${systems_cxx})
  list(APPEND libraries ${needed})
endforeach()

file(MAKE_DIRECTORY ${tree}/lib)
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  if(NOT EXISTS ${tree}/lib/${name})
    file(COPY_FILE ${library} ${tree}/lib/${name})
    execute_process(COMMAND ${PATCHELF} --set-rpath "$ORIGIN" ${tree}/lib/${name} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
foreach(program IN LISTS programs)
  execute_process(COMMAND ${PATCHELF} --set-rpath "$ORIGIN/../lib" ${program} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
