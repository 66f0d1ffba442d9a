foreach(folder data cpu model training cuda)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

find_package(CLI11 REQUIRED CONFIG)
sweep_executable(sweep-engine sweep_engine_training sweep::trial CLI11::CLI11)
