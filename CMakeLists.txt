cmake_minimum_required(VERSION 3.22)
include(cmake/Toolchain.cmake)
project(rollcage VERSION 0.2.0 LANGUAGES CXX ASM)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "Rollcage runs on x86-64 Linux with glibc.")
endif()

option(ROLLCAGE_TESTS "Build the tests and benchmarks" ON)
option(ROLLCAGE_SANITIZE "Build with sanitizers" OFF)
set(ROLLCAGE_SANITIZERS address,undefined CACHE STRING "Which ones")
option(ROLLCAGE_FUZZ "Instrument for libFuzzer, which needs Clang" OFF)
option(ROLLCAGE_WERROR "Treat compiler warnings as errors" OFF)

# Every build compiles each folder as one unit, so a package is built from the units that CI has tested.
# It also lets the phases of a driver call be inlined into each other.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(src)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/doc/rollcage OPTIONAL)
install(DIRECTORY docs DESTINATION share/doc/rollcage)
include(cmake/Package.cmake)

if(ROLLCAGE_TESTS)
  enable_testing()
  if(ROLLCAGE_TOOLCHAIN_PREFIX)
    # What follows is never installed, and may need a newer libstdc++ or libtsan than the system's.
    set(fetched ${ROLLCAGE_TOOLCHAIN_PREFIX}/lib)
    add_link_options(-Wl,--disable-new-dtags,-rpath,${fetched},-rpath-link,${fetched})
    link_libraries(Threads::Threads)
  endif()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples/library)
endif()

include(cmake/Packaging.cmake)
