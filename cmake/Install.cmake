# What `cmake --install` puts where. Each component is also a package.

include(CMakePackageConfigHelpers)

# The programs find each other, and the examples, from where they lie.
foreach(entry gputwin:programs gputwin-real:programs gputwin-measure:programs gputwin-rank-cpu:programs
              gputwin-view:viewer gputwin-rank-cuda:cuda)
  string(REPLACE ":" ";" entry ${entry})
  list(POP_FRONT entry program component)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${program} DESTINATION bin COMPONENT ${component})
    list(APPEND built_components ${component})
  endif()
endforeach()
# Laid out as in the checkout, so that the paths in the examples and the links in the manual hold.
foreach(folder docs scenarios traces/samples calibrate/samples catalogue measurements packaging)
  install(DIRECTORY ${folder}/ DESTINATION share/gputwin/${folder} COMPONENT programs)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scenarios ${PROJECT_BINARY_DIR}/examples SYMBOLIC)
install(FILES packaging/completion.bash DESTINATION share/bash-completion/completions RENAME gputwin COMPONENT programs)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION share/gputwin COMPONENT programs)
install(FILES LICENSE DESTINATION share/doc/gputwin RENAME copyright COMPONENT programs)

if(NOT GPUTWIN_SIMULATOR)
  return()
endif()
list(APPEND built_components development)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gputwin)
foreach(layer base hardware workloads traces formats sim)
  set_target_properties(gputwin_${layer} PROPERTIES EXPORT_NAME ${layer})
  install(TARGETS gputwin_${layer} EXPORT gputwin DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT development)
endforeach()
install(CODE "set(gputwin_source [[${PROJECT_SOURCE_DIR}]])" COMPONENT development)
install(SCRIPT cmake/InstallHeaders.cmake COMPONENT development)
install(EXPORT gputwin NAMESPACE gputwin:: FILE gputwin-targets.cmake DESTINATION ${package_folder} COMPONENT development)
configure_file(cmake/gputwin-config.cmake.in gputwin-config.cmake @ONLY)
write_basic_package_version_file(gputwin-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gputwin-config.cmake ${PROJECT_BINARY_DIR}/gputwin-config-version.cmake
  DESTINATION ${package_folder} COMPONENT development)
