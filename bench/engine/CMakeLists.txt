sweep_executable(bench-engine-peak sweep_engine_cpu)
target_compile_options(bench-engine-peak PRIVATE -O3 -ffp-contract=fast)
