find_package(Eigen3 3.4 REQUIRED NO_MODULE)
add_subdirectory(gp)
sweep_library(sweep_search sweep_gp sweep_spec Eigen3::Eigen)
