# Not through its CMake package, which on Debian also asks for OpenCL's headers.
find_library(SWEEP_DNNL dnnl REQUIRED)
find_path(SWEEP_DNNL_INCLUDE oneapi/dnnl/dnnl.hpp REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

sweep_library(sweep_engine_cpu sweep_support OpenMP::OpenMP_CXX ${SWEEP_DNNL})
target_include_directories(sweep_engine_cpu SYSTEM PRIVATE ${SWEEP_DNNL_INCLUDE})
# In every build type. The flags let loops with square roots and selects be vectorised; NaN and infinity keep their
# meaning, and sums keep their order.
target_compile_options(sweep_engine_cpu PRIVATE -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast)
