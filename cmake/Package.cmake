# `cpack -G DEB` makes Debian packages, and `cpack -G TGZ` an archive that carries its own libraries.

set(GPUTWIN_MAINTAINER "The gputwin developers" CACHE STRING "The maintainer that the Debian packages name")
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT ${GPUTWIN_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "simulator and digital twin of clusters of mixed GPUs")
set(CPACK_PACKAGE_FILE_NAME gputwin-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/PackageOptions.cmake)
set(CPACK_GPUTWIN_SCRIPTS ${CMAKE_CURRENT_LIST_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
list(REMOVE_DUPLICATES built_components)
set(CPACK_COMPONENTS_ALL ${built_components})

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME gputwin)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "Predicts training steps and job queues, plans, calibrates and validates.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SUGGESTS gputwin-viewer)
if(TARGET gputwin-rank-cpu)
  set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS openmpi-bin)
endif()

set(CPACK_DEBIAN_VIEWER_PACKAGE_NAME gputwin-viewer)
set(CPACK_DEBIAN_VIEWER_DESCRIPTION "The timeline viewer.")
set(CPACK_DEBIAN_VIEWER_PACKAGE_DEPENDS "gputwin (= ${PROJECT_VERSION}), libgl1-mesa-dri")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libgputwin-dev)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The headers, the static libraries and the CMake package.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS
  "coinor-libclp-dev, libfmt-dev, libpugixml-dev, libsimgrid-dev, libyaml-cpp-dev, nlohmann-json3-dev, pkg-config, zlib1g-dev")

include(CPack)
