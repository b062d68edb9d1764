# Other people's libraries, all linked statically in a release. tools/setup.sh provides them, and tools/probe.cpp
# is its test of whether the system has them.

find_package(Threads REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

# The compiler's own folders come before those beside CMake, which may be in a conda environment.
function(rollcage_header_dependency name header)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} REQUIRED)
  include_directories(SYSTEM ${${name}_INCLUDE_DIR})
endfunction()

rollcage_header_dependency(CLI11 CLI/CLI.hpp)
rollcage_header_dependency(FMT fmt/core.h)
rollcage_header_dependency(JSON nlohmann/json.hpp)
rollcage_header_dependency(TOML toml++/toml.h)
rollcage_header_dependency(XXHASH xxhash.h)
# Without it, the <fmt/core.h> of fmt 12.2 has no fmt::format.
add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)

function(rollcage_static_dependency name)
  find_library(${name}_ARCHIVE lib${name}.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
  add_library(static::${name} STATIC IMPORTED)
  set_target_properties(static::${name} PROPERTIES IMPORTED_LOCATION ${${name}_ARCHIVE}
                                                   INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

# Fatbins are compressed with lz4 or zstd. elfutils needs the others, for compressed debug information.
foreach(name z bz2 lzma lz4 zstd)
  rollcage_static_dependency(${name})
endforeach()
rollcage_static_dependency(elf static::z static::zstd)
rollcage_static_dependency(dw static::elf static::bz2 static::lzma ${CMAKE_DL_LIBS})

# The hooks are made from the newest headers, which also declare every older entry point. Nothing of NVIDIA's is linked.
set(ROLLCAGE_DRIVER_HEADERS ${PROJECT_SOURCE_DIR}/build/driver-headers/nvidia/cu13/include
    CACHE PATH "The folder of cuda.h and cudaProfiler.h of CUDA 13.5")
if(SKBUILD AND NOT EXISTS "${ROLLCAGE_DRIVER_HEADERS}/cuda.h")
  # Those of the build requirements in pyproject.toml.
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia.cu13 as root; print(*root.__path__, end='')"
                  OUTPUT_VARIABLE required_cuda)
  set(ROLLCAGE_DRIVER_HEADERS ${required_cuda}/include)
endif()
if(NOT EXISTS "${ROLLCAGE_DRIVER_HEADERS}/cuda.h")
  message(FATAL_ERROR "The driver's headers were not found. Run `make setup`, or set ROLLCAGE_DRIVER_HEADERS.")
endif()

set(ROLLCAGE_NCCL_HEADERS ${PROJECT_SOURCE_DIR}/build/nccl-headers CACHE PATH "The folder of nccl.h of NCCL 2.32")
if(required_cuda)
  set(ROLLCAGE_NCCL_HEADERS ${required_cuda}/../nccl/include)
endif()
if(NOT EXISTS "${ROLLCAGE_NCCL_HEADERS}/nccl.h")
  message(FATAL_ERROR "NCCL's header was not found. Run `make setup`, or set ROLLCAGE_NCCL_HEADERS.")
endif()

if(NOT ROLLCAGE_TESTS)
  return()
endif()

# The tests must not come to call a version of a function that only newer drivers have.
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/find-cuda.sh OUTPUT_VARIABLE found_cuda
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(ROLLCAGE_CUDA_ROOT "" CACHE PATH "A CUDA 13 toolkit; found by tools/find-cuda.sh if empty")
if(NOT ROLLCAGE_CUDA_ROOT)
  set(ROLLCAGE_CUDA_ROOT ${found_cuda})
endif()
if(NOT EXISTS "${ROLLCAGE_CUDA_ROOT}/include/cuda.h")
  message(FATAL_ERROR "No CUDA 13 headers were found. Run `make setup`, or set ROLLCAGE_CUDA_ROOT.")
endif()
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${ROLLCAGE_CUDA_ROOT}/include)
