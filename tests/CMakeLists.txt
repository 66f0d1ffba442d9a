find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

sweep_add_subdirectories(unit)
sweep_add_subdirectories(stand_ins)
