# A project of its own: cmake -B build -DCMAKE_PREFIX_PATH=/where/rollcage/is/installed
cmake_minimum_required(VERSION 3.22)
project(rollcage_examples CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(rollcage 0.1 REQUIRED)
endif()

foreach(name compile deadline records)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE rollcage::runtime)
  if(NOT PROJECT_IS_TOP_LEVEL)
    rollcage_runtime_program(${name})
  endif()
endforeach()
