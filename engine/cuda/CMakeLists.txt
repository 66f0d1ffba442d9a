option(SWEEP_CUDA "Build the CUDA back end, if nvcc, cuDNN and NCCL are found" ON)
if(NOT SWEEP_CUDA)
  return()
endif()

find_package(CUDAToolkit 12.2 QUIET)
if(NOT CUDAToolkit_FOUND)
  message(STATUS "No CUDA back end: nvcc 12.2 or later was not found")
  return()
endif()
# cudnn_graph.h is new in cuDNN 9.
find_path(SWEEP_CUDNN_INCLUDE cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(SWEEP_CUDNN cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
find_path(SWEEP_NCCL_INCLUDE nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(SWEEP_NCCL nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NOT (SWEEP_CUDNN_INCLUDE AND SWEEP_CUDNN AND SWEEP_NCCL_INCLUDE AND SWEEP_NCCL))
  message(WARNING "No CUDA back end: nvcc is here, but the headers or libraries of cuDNN 9 or NCCL are not")
  return()
endif()

include(CheckLanguage)
set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(WARNING "No CUDA back end: ${CUDAToolkit_NVCC_EXECUTABLE} cannot compile here; g++ may be too new for it")
  return()
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Ampere, Ada and Hopper run machine code. For other cards the driver compiles the PTX, once.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90-real)
endif()
enable_language(CUDA)
# CMake knows this flag only from 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_EXTENSIONS OFF)

# All but the kernels' launcher. The tests link it to stand-ins for NVIDIA's libraries too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sweep_engine_cuda_host OBJECT ${sources})
sweep_configure_target(sweep_engine_cuda_host)
target_include_directories(sweep_engine_cuda_host SYSTEM PUBLIC
  ${CUDAToolkit_INCLUDE_DIRS} ${SWEEP_CUDNN_INCLUDE} ${SWEEP_NCCL_INCLUDE})
target_link_libraries(sweep_engine_cuda_host PUBLIC fmt::fmt)

add_library(sweep_engine_cuda MODULE kernels.cu)
target_link_libraries(sweep_engine_cuda PRIVATE sweep_engine_cuda_host CUDA::cublasLt ${SWEEP_CUDNN} ${SWEEP_NCCL})
target_compile_options(sweep_engine_cuda PRIVATE --extended-lambda --expt-relaxed-constexpr)
target_link_options(sweep_engine_cuda PRIVATE LINKER:--no-undefined)
set_target_properties(sweep_engine_cuda PROPERTIES
  PREFIX "" OUTPUT_NAME sweep-engine-cuda LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set_target_properties(sweep_engine_cuda_host PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
