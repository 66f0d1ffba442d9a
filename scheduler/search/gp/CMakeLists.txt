sweep_library(sweep_gp)
# Optimised in every preset, since loops that are not vectorised take a hundred times as long. Without fused
# multiply-adds, each instruction set gives the same numbers.
target_compile_options(sweep_gp PRIVATE -O3 -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=off)
