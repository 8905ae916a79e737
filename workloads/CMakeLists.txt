pkg_check_modules(Clp REQUIRED IMPORTED_TARGET GLOBAL clp coinutils)

gputwin_layer(workloads gputwin_hardware)
target_link_libraries(gputwin_workloads PRIVATE PkgConfig::Clp)
