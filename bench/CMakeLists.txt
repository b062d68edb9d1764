add_executable(call_costs call_costs.cpp)
target_link_libraries(call_costs PRIVATE rollcage_support cuda_headers cuda_every_name)
set_target_properties(call_costs PROPERTIES SKIP_BUILD_RPATH ON)

add_executable(library_costs library_costs.cpp)
rollcage_runtime_program(library_costs)
target_link_libraries(library_costs PRIVATE cuda_headers cuda_every_name)
# The run path must lead to the library, and not to the stub of the driver.
set_target_properties(library_costs PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")

add_executable(rank_costs rank_costs.cpp)
target_link_libraries(rank_costs PRIVATE rollcage_diagnose_job nccl_stand_in)
target_link_options(rank_costs PRIVATE LINKER:--allow-shlib-undefined)
set_target_properties(rank_costs PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../tests/nccl")

add_executable(scaling EXCLUDE_FROM_ALL scaling.cpp scaling_shapes.cpp)
target_include_directories(scaling PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(scaling PRIVATE rollcage_report rollcage_reduce_passes)

add_library(hook_switch MODULE hook_switch.cpp)
target_link_libraries(hook_switch PRIVATE rollcage_options)
