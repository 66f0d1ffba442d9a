sweep_test(gpus_test sweep_runner)
add_dependencies(gpus_test nvml_stand_in)
# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which may lead to a real driver.
target_link_options(gpus_test PRIVATE LINKER:--disable-new-dtags,-rpath,${PROJECT_BINARY_DIR}/tests/nvml)
