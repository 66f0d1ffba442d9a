pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
pkg_check_modules(yaml_cpp REQUIRED IMPORTED_TARGET GLOBAL yaml-cpp)
sweep_library(sweep_spec sweep_support)
target_link_libraries(sweep_spec PRIVATE PkgConfig::re2 PkgConfig::yaml_cpp)
