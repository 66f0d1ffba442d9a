cmake_minimum_required(VERSION 3.22)
project(sweep VERSION 0.1.0 LANGUAGES C CXX)

option(SWEEP_TESTS "Build the tests and benchmarks" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Without NDEBUG: a broken invariant should stop a sweep, which can be resumed, and not corrupt it.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

include(cmake/targets.cmake)

find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(support)
add_subdirectory(trial_runner/clients)
foreach(folder scheduler/spec scheduler/search scheduler/stopping scheduler/placement store trial_runner scheduler cli engine)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

include(cmake/install.cmake)

if(SWEEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
  sweep_add_subdirectories(bench)
  sweep_add_subdirectories(sweeps)
endif()
