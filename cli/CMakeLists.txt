find_package(CLI11 REQUIRED)
sweep_executable(sweep sweep_scheduler CLI11::CLI11)
target_compile_definitions(sweep PRIVATE SWEEP_VERSION="${PROJECT_VERSION}")
