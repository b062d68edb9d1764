# How every target is compiled, and the kinds of target that the tree is made of.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_INSTALL_MESSAGE NEVER)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC 12 raises -Wrestrict falsely inside std::string, and notes a change of ABI that dates from GCC 4.6.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-psabi>")
add_compile_options(-ffunction-sections -fdata-sections)
if(ROLLCAGE_WERROR)
  add_compile_options(-Werror)
endif()
add_link_options(LINKER:--gc-sections)

# Everything but the auditor, which has no C library, links this.
add_library(rollcage_options INTERFACE)
target_include_directories(rollcage_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(rollcage_options INTERFACE ROLLCAGE_VERSION="${PROJECT_VERSION}")
if(ROLLCAGE_FUZZ)
  # The stack's depth and the values compared vary with addresses, and would make one run differ from the next.
  target_compile_options(rollcage_options INTERFACE -fsanitize=fuzzer-no-link
                                                    -fno-sanitize-coverage=stack-depth,trace-cmp)
  # A view's bounds are narrower than the allocation that ASan watches.
  target_compile_definitions(rollcage_options INTERFACE _GLIBCXX_ASSERTIONS)
endif()
if(ROLLCAGE_SANITIZE)
  target_compile_options(rollcage_options INTERFACE -fsanitize=${ROLLCAGE_SANITIZERS} -fno-sanitize-recover=all)
  target_link_options(rollcage_options INTERFACE -fsanitize=${ROLLCAGE_SANITIZERS})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # A C function found by its name is called as returning int, which that check tells from CUDA's enums.
    target_compile_options(rollcage_options INTERFACE -fno-sanitize=function)
    # The guard is loaded into programs that were built without ASan, so all must share one runtime.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-x86_64.so
                    OUTPUT_VARIABLE asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    cmake_path(GET asan_runtime PARENT_PATH asan_folder)
    target_link_options(rollcage_options INTERFACE LINKER:-rpath,${asan_folder}
                        $<$<NOT:$<BOOL:$<TARGET_PROPERTY:HAS_OWN_ASAN>>>:-shared-libasan>)
  endif()
  # Instrumented objects are large, and the default linker takes several times as long over them.
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=lld ROLLCAGE_HAS_LLD)
  if(ROLLCAGE_HAS_LLD)
    target_link_options(rollcage_options INTERFACE -fuse-ld=lld)
  endif()
else()
  # The staged tree must run wherever it is copied, and beside any C++ runtime of the program's.
  # The C++ library and its users are the exception: exceptions pass between them, so they share one runtime.
  target_link_options(rollcage_options INTERFACE
                      "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:SHARES_CXX_RUNTIME>>>:-static-libstdc++;-static-libgcc>")
endif()

# The shared libstdc++ hides the form of its demangler that can be stopped. That alone then comes from the archive.
target_link_libraries(rollcage_options INTERFACE
  "$<$<OR:$<BOOL:${ROLLCAGE_SANITIZE}>,$<BOOL:$<TARGET_PROPERTY:SHARES_CXX_RUNTIME>>>:-lstdc++;-lsupc++>")

# rollcage_library(FOLDER DEPENDENCY...): the sources of src/FOLDER as the static library rollcage_FOLDER,
# with "_" for "/". The dependencies are the only parts that the folder may use.
function(rollcage_library folder)
  string(REPLACE "/" "_" name ${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(rollcage_${name} STATIC ${sources})
  target_link_libraries(rollcage_${name} PUBLIC rollcage_options ${ARGN})
endfunction()

# rollcage_use_driver_headers(TARGET): has it read the newest cuda.h, with every version of each entry point under its
# own name, so that it calls no version by accident.
function(rollcage_use_driver_headers target)
  target_include_directories(${target} SYSTEM BEFORE PRIVATE ${ROLLCAGE_DRIVER_HEADERS})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/src/generated)
  target_compile_definitions(${target} PRIVATE __CUDA_API_VERSION_INTERNAL CUDA_ENABLE_DEPRECATED)
  add_dependencies(${target} driver_sources)
endfunction()

# rollcage_helper(NAME SOURCE DEPENDENCY...): a program that Rollcage starts for itself.
function(rollcage_helper name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  install(TARGETS ${name} DESTINATION lib/rollcage)
endfunction()

# rollcage_unit_tests(FOLDER DEPENDENCY...): tests/FOLDER/*_test.cpp as one GoogleTest program.
function(rollcage_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*_test.cpp)
  add_executable(${folder}_test ${sources})
  target_include_directories(${folder}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${folder}_test PRIVATE -O0)
  target_link_libraries(${folder}_test PRIVATE rollcage_${folder} GTest::gtest_main ${ARGN})
  set_target_properties(${folder}_test PROPERTIES SHARES_CXX_RUNTIME ON) # with GoogleTest
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()
