find_package(Eigen3 3.4 REQUIRED NO_MODULE)
sweep_library(sweep_search sweep_spec Eigen3::Eigen)
