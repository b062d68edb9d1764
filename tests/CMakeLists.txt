find_package(GTest REQUIRED)

rollcage_unit_tests(support)
rollcage_unit_tests(settings)
rollcage_unit_tests(tracker)
rollcage_unit_tests(progress)
rollcage_unit_tests(supervise)
rollcage_unit_tests(formats)
include(formats/samples.cmake)
rollcage_unit_tests(inspect)
rollcage_unit_tests(compile)
include(compile/stand_in.cmake)
rollcage_unit_tests(reduce)

# Something to link against that has every name of the driver's. It is never loaded.
set(stub_source ${PROJECT_BINARY_DIR}/src/generated/driver_stub.cpp)
set_source_files_properties(${stub_source} PROPERTIES GENERATED ON)
add_library(cuda_every_name SHARED ${stub_source})
add_dependencies(cuda_every_name driver_sources)
set_target_properties(cuda_every_name PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY stub
                                                 CXX_VISIBILITY_PRESET default)

# The tests' own programs are built to be quick to compile and to have exact source lines.
function(rollcage_test_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_compile_options(${name} PRIVATE -O0 -g1)
  target_compile_definitions(${name} PRIVATE CUDA_ENABLE_DEPRECATED)
  target_link_libraries(${name} PRIVATE rollcage_support cuda_headers cuda_every_name)
  # LD_LIBRARY_PATH chooses between the double and the real driver, which has functions that the double lacks.
  target_link_options(${name} PRIVATE LINKER:-z,lazy)
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# rollcage_nvcc(OUTPUT SOURCE OPTION...)
function(rollcage_nvcc output source)
  add_custom_command(OUTPUT ${output} DEPENDS ${source}
                     COMMAND ${ROLLCAGE_CUDA_ROOT}/bin/nvcc ${ARGN} -L${ROLLCAGE_CUDA_ROOT}/lib -o ${output}
                             ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  add_custom_target(make_${output} ALL DEPENDS ${output})
endfunction()

file(GLOB double_sources CONFIGURE_DEPENDS double/*.cpp)
add_library(cuda_double SHARED ${double_sources})
target_include_directories(cuda_double PRIVATE .)
target_compile_options(cuda_double PRIVATE -O0)
target_compile_definitions(cuda_double PRIVATE CUDA_ENABLE_DEPRECATED)
target_link_libraries(cuda_double PRIVATE rollcage_formats cuda_headers)
# The real driver's calls to itself are not interposed either.
target_link_options(cuda_double PRIVATE LINKER:-Bsymbolic LINKER:--exclude-libs,ALL)
set_target_properties(cuda_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY double
                                             UNITY_BUILD ON)

file(GLOB scenario_sources CONFIGURE_DEPENDS driver/scenarios/*.cpp)
list(FILTER scenario_sources EXCLUDE REGEX "/scenario\\.cpp$")
add_library(scenario_main OBJECT driver/scenarios/scenario.cpp)
target_include_directories(scenario_main PRIVATE .)
target_compile_options(scenario_main PRIVATE -O0 -g1)
target_link_libraries(scenario_main PRIVATE rollcage_support cuda_headers)
rollcage_test_program(scenarios ${scenario_sources} $<TARGET_OBJECTS:scenario_main>)
rollcage_test_program(waits progress/waits.cpp $<TARGET_OBJECTS:scenario_main>)
rollcage_test_program(deaths supervise/deaths.cpp $<TARGET_OBJECTS:scenario_main>)
add_executable(loading intercept/loading.cpp)
target_compile_options(loading PRIVATE -g1)
target_link_libraries(loading PRIVATE ${CMAKE_DL_LIBS})
add_library(plugin MODULE intercept/plugin.cpp)
target_compile_options(plugin PRIVATE -fno-plt)
target_link_libraries(plugin PRIVATE cuda_headers cuda_every_name)
set_target_properties(plugin PROPERTIES SKIP_BUILD_RPATH ON)
rollcage_nvcc(kernel.cubin driver/kernel.cu -cubin -arch=sm_75)
rollcage_nvcc(kernel.fatbin driver/kernel.cu -fatbin -arch=sm_75)
rollcage_nvcc(stalls gpu/clients/stalls.cu -arch=sm_75 -g -lineinfo)
rollcage_nvcc(static_runtime gpu/clients/static_runtime.cu -arch=sm_75 -g)
rollcage_nvcc(static_runtime_per_thread gpu/clients/static_runtime.cu -arch=sm_75 --default-stream per-thread)
