# Builds with the compiler and libraries that tools/toolchain.sh has fetched, if it has. Include it before project().

set(ROLLCAGE_TOOLCHAIN_PREFIX "" CACHE PATH "What tools/toolchain.sh printed; empty for the system's tools")
if(SKBUILD)
  # Nothing else of ours runs before this under pip.
  execute_process(COMMAND ${CMAKE_COMMAND} -E env PYTHON=${Python_EXECUTABLE} ${CMAKE_SOURCE_DIR}/tools/toolchain.sh pip
                  OUTPUT_VARIABLE ROLLCAGE_TOOLCHAIN_PREFIX OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
if(NOT ROLLCAGE_TOOLCHAIN_PREFIX)
  return()
endif()

# These are meant for another compiler, such as that of an active conda environment.
foreach(variable CXXFLAGS ASMFLAGS LDFLAGS CMAKE_PREFIX_PATH)
  unset(ENV{${variable}})
endforeach()

set(tools ${ROLLCAGE_TOOLCHAIN_PREFIX}/bin)
set(CMAKE_CXX_COMPILER ${tools}/x86_64-conda-linux-gnu-g++)
set(CMAKE_ASM_COMPILER ${tools}/x86_64-conda-linux-gnu-gcc)
set(CMAKE_PREFIX_PATH ${ROLLCAGE_TOOLCHAIN_PREFIX})
# With it the wheel is made of the objects that `make` has compiled.
set(CMAKE_CXX_COMPILER_LAUNCHER ${tools}/ccache cache_dir=${CMAKE_SOURCE_DIR}/build/cache/ccache
                                base_dir=${CMAKE_SOURCE_DIR} depend_mode=true max_size=1G)
