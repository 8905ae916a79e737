# CPack reads this once for each kind of package.

if(CPACK_GENERATOR STREQUAL DEB)
  # Debian's main archive has no CUDA for it to depend on.
  list(REMOVE_ITEM CPACK_COMPONENTS_ALL cuda)
else()
  set(CPACK_PRE_BUILD_SCRIPTS ${CPACK_GPUTWIN_SCRIPTS}/BundleLibraries.cmake)
endif()
