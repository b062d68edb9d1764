# Each rollcage_library says which parts a folder may use, and tools/check_includes.py holds it to that.
# ARCHITECTURE.md says what each is for.

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(hook_inputs ${PROJECT_SOURCE_DIR}/tools/generate_hooks.py ${CMAKE_CURRENT_SOURCE_DIR}/intercept/driver/entry_points.txt)
set(hook_outputs ${generated}/driver_hooks.cpp ${generated}/cuda_functions.hpp ${generated}/cuda_functions.cpp
                 ${generated}/driver_stub.cpp)
add_custom_command(OUTPUT ${hook_outputs} DEPENDS ${hook_inputs} tracker/kinds.def ${ROLLCAGE_DRIVER_HEADERS}/cuda.h
                   COMMAND Python3::Interpreter ${hook_inputs} ${CMAKE_CXX_COMPILER} ${ROLLCAGE_DRIVER_HEADERS} ${generated})
add_custom_target(driver_sources DEPENDS ${hook_outputs})

rollcage_library(support Threads::Threads ${CMAKE_DL_LIBS})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(support/fmt_library.cpp PROPERTIES COMPILE_OPTIONS "-fkeep-inline-functions;-w"
                                                                 SKIP_UNITY_BUILD_INCLUSION ON)
else()
  # Clang has no such option. Its builds are for tests, and can use the shared libfmt.
  set_source_files_properties(support/fmt_library.cpp PROPERTIES HEADER_FILE_ONLY ON)
  target_link_libraries(rollcage_support PUBLIC fmt)
endif()
rollcage_library(findings rollcage_support)
rollcage_library(settings rollcage_findings)
rollcage_library(formats rollcage_findings static::lz4 static::zstd)
rollcage_library(toolkit rollcage_formats)
rollcage_library(cuda rollcage_support)
target_sources(rollcage_cuda PRIVATE ${generated}/cuda_functions.cpp)
rollcage_library(tracker rollcage_formats)
rollcage_library(rules rollcage_tracker rollcage_findings rollcage_formats rollcage_toolkit)
rollcage_library(fence rollcage_cuda rollcage_tracker)
rollcage_library(recorder rollcage_findings)
rollcage_helper(rollcage-symbols recorder/symbols_main.cpp rollcage_support static::dw)
rollcage_library(diagnose rollcage_recorder rollcage_formats)
rollcage_library(diagnose/job rollcage_diagnose)
rollcage_library(diagnose/dump rollcage_diagnose rollcage_formats static::dw)
rollcage_helper(rollcage-dump diagnose/dump/main.cpp rollcage_diagnose_dump)
rollcage_library(incident rollcage_recorder rollcage_formats rollcage_settings)
rollcage_library(clients/python rollcage_recorder)
rollcage_library(clients rollcage_clients_python rollcage_tracker)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/guest/ DESTINATION lib/rollcage/python FILES_MATCHING PATTERN *.py)
rollcage_library(intercept/guard rollcage_clients_python rollcage_incident rollcage_settings)
rollcage_library(supervise rollcage_diagnose_job rollcage_incident rollcage_settings rollcage_compile_programs)
rollcage_library(doctor rollcage_compile)
add_library(rollcage-self-test MODULE doctor/self_test_main.cpp)
target_link_options(rollcage-self-test PRIVATE -nostdlib LINKER:-soname,libnvvm.so.rollcage)
install(TARGETS rollcage-self-test DESTINATION lib/rollcage)
rollcage_library(status rollcage_diagnose_job)
rollcage_library(cli rollcage_status rollcage_doctor rollcage_reduce rollcage_report rollcage_supervise)

file(GLOB auditor_sources CONFIGURE_DEPENDS intercept/loader/*.cpp intercept/loader/*.S)
add_library(rollcage-audit MODULE ${auditor_sources})
target_include_directories(rollcage-audit PRIVATE .)
target_compile_options(rollcage-audit PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-O2;-ffreestanding;-fno-exceptions;-fno-rtti;-fno-stack-protector>")
target_link_options(rollcage-audit PRIVATE -nostdlib LINKER:--no-undefined)
install(TARGETS rollcage-audit DESTINATION lib/rollcage)

rollcage_library(inspect rollcage_formats rollcage_settings)
rollcage_library(compile rollcage_inspect rollcage_cuda rollcage_toolkit)
rollcage_library(compile/worker rollcage_compile)
rollcage_helper(rollcage-worker compile/worker/main.cpp rollcage_compile_worker)
target_link_options(rollcage-worker PRIVATE
                    LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/compile/worker/stand_ins.list)
rollcage_library(compile/programs rollcage_compile rollcage_incident)
rollcage_helper(rollcage-compiler compile/programs/main.cpp rollcage_compile_programs)
rollcage_library(intercept/compilers rollcage_intercept_guard rollcage_compile_programs)
rollcage_library(intercept/jit rollcage_intercept_compilers)
rollcage_library(reduce/passes rollcage_formats)
rollcage_library(reduce rollcage_reduce_passes rollcage_compile_programs static::dw)
rollcage_library(report rollcage_incident rollcage_compile)

rollcage_library(intercept/failures rollcage_intercept_guard rollcage_cuda rollcage_diagnose rollcage_rules)
rollcage_library(intercept/driver rollcage_intercept_failures rollcage_intercept_jit rollcage_clients rollcage_fence)
target_sources(rollcage_intercept_driver PRIVATE ${generated}/driver_hooks.cpp)
set_source_files_properties(${generated}/driver_hooks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

rollcage_library(intercept/nccl rollcage_intercept_driver)
target_include_directories(rollcage_intercept_nccl SYSTEM PRIVATE ${ROLLCAGE_NCCL_HEADERS})

add_library(rollcage-guard MODULE intercept/main.cpp intercept/static_guards.cpp intercept/thread_exit.cpp)
# The compiler declares those functions for itself at the first local static, and differently.
set_target_properties(rollcage-guard PROPERTIES UNITY_BUILD OFF)
target_link_libraries(rollcage-guard PRIVATE rollcage_intercept_nccl)
target_link_options(rollcage-guard PRIVATE LINKER:--no-undefined LINKER:-z,nodelete
                    LINKER:-soname,librollcage-guard.so
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/intercept/guard.map)
install(TARGETS rollcage-guard DESTINATION lib/rollcage)

rollcage_library(runtime rollcage_rules rollcage_compile rollcage_incident)
target_include_directories(rollcage_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)

add_executable(rollcage cli/main.cpp)
target_link_libraries(rollcage PRIVATE rollcage_cli)
install(TARGETS rollcage DESTINATION bin)
add_custom_command(OUTPUT rollcage.1 DEPENDS rollcage COMMAND rollcage --man-page > rollcage.1)
add_custom_target(man_page ALL DEPENDS rollcage.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rollcage.1 DESTINATION share/man/man1)

foreach(part cuda fence rules clients compile reduce doctor intercept_jit intercept_failures intercept_driver intercept_nccl runtime)
  rollcage_use_driver_headers(rollcage_${part})
endforeach()
