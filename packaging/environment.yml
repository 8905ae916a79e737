# What gputwin and SimGrid need from conda-forge; scripts/install-home adds protozero.
# The old C library is that of RHEL 8, which many clusters have.
channels: [conda-forge]
dependencies:
  - gxx_linux-64 =13
  - sysroot_linux-64 =2.28
  - cmake <4
  - ninja
  - pkg-config
  - patchelf
  - cli11
  - coin-or-clp
  - eigen <4
  - fmt
  - libboost-devel
  - nlohmann_json
  - pugixml
  - yaml-cpp
  - zlib
