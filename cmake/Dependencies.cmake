# Other people's libraries, all linked statically in a release. tools/setup.sh installs them.

find_package(Threads REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
find_package(nlohmann_json 3.10)
if(NOT nlohmann_json_FOUND)
  message(FATAL_ERROR "The libraries that Rollcage is built from are missing: tools/setup.sh installs them.")
endif()
find_package(CLI11 2.1 REQUIRED)

# Used from their headers alone.
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
include_directories(SYSTEM ${FMT_INCLUDE_DIR} ${TOML_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})

function(rollcage_static_dependency name)
  find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
  add_library(static::${name} STATIC IMPORTED)
  set_target_properties(static::${name} PROPERTIES IMPORTED_LOCATION ${${name}_ARCHIVE}
                                                   INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

foreach(name z bz2 lzma lz4 zstd)
  rollcage_static_dependency(${name})
endforeach()
rollcage_static_dependency(elf static::z static::zstd)
rollcage_static_dependency(dw static::elf static::bz2 static::lzma ${CMAKE_DL_LIBS})

# The C++ runtime's demangler, whose form that can be stopped is not exported by the shared libstdc++.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libsupc++.a OUTPUT_VARIABLE cxx_support
                OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${CMAKE_AR} xo ${cxx_support} cp-demangle.o WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
                COMMAND_ERROR_IS_FATAL ANY)

# The hooks are made from the newest headers, which also declare every older entry point. Nothing of NVIDIA's is linked.
set(ROLLCAGE_DRIVER_HEADERS ${PROJECT_SOURCE_DIR}/build/driver-headers/nvidia/cu13/include
    CACHE PATH "The folder of cuda.h and cudaProfiler.h of CUDA 13.5")
if(SKBUILD)
  # Those of the build requirements in pyproject.toml.
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia.cu13 as root; print(*root.__path__, end='')"
                  OUTPUT_VARIABLE required_cuda)
  set(ROLLCAGE_DRIVER_HEADERS ${required_cuda}/include)
endif()
if(NOT EXISTS "${ROLLCAGE_DRIVER_HEADERS}/cuda.h")
  message(FATAL_ERROR "The driver's headers were not found. Run `make setup`, or set ROLLCAGE_DRIVER_HEADERS.")
endif()

set(ROLLCAGE_NCCL_HEADERS ${PROJECT_SOURCE_DIR}/build/nccl-headers CACHE PATH "The folder of nccl.h of NCCL 2.32")
if(SKBUILD)
  set(ROLLCAGE_NCCL_HEADERS ${required_cuda}/../nccl/include)
endif()
if(NOT EXISTS "${ROLLCAGE_NCCL_HEADERS}/nccl.h")
  message(FATAL_ERROR "NCCL's header was not found. Run `make setup`, or set ROLLCAGE_NCCL_HEADERS.")
endif()

# The tests must not come to call a version of a function that only newer drivers have.
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/find-cuda.sh OUTPUT_VARIABLE found_cuda
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(ROLLCAGE_CUDA_ROOT "" CACHE PATH "A CUDA 13 toolkit; found by tools/find-cuda.sh if empty")
if(NOT ROLLCAGE_CUDA_ROOT)
  set(ROLLCAGE_CUDA_ROOT ${found_cuda})
endif()
if(NOT ROLLCAGE_CUDA_ROOT)
  set(ROLLCAGE_CUDA_ROOT ${required_cuda})
endif()
if(NOT EXISTS "${ROLLCAGE_CUDA_ROOT}/include/cuda.h")
  message(FATAL_ERROR "No CUDA 13 headers were found. Run `make setup`, or set ROLLCAGE_CUDA_ROOT.")
endif()
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${ROLLCAGE_CUDA_ROOT}/include)
