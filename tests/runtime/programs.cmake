# These need a driver or a compiler, so test_runtime.py runs them.
function(rollcage_runtime_test name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 SHARES_CXX_RUNTIME ON)
endfunction()

# Through the shared library, so that a name which it fails to export is noticed.
file(GLOB runtime_tests CONFIGURE_DEPENDS runtime/*_test.cpp)
rollcage_runtime_test(runtime_test ${runtime_tests})
rollcage_runtime_program(runtime_test)
target_link_libraries(runtime_test PRIVATE cuda_headers GTest::gtest_main ${CMAKE_DL_LIBS})
rollcage_runtime_test(runtime_layouts runtime/layouts.cpp)
rollcage_runtime_program(runtime_layouts)

set(lifetime_sources runtime/lifetimes.cpp runtime/witness.cpp)
rollcage_runtime_test(runtime_lifetimes ${lifetime_sources})
target_link_libraries(runtime_lifetimes PRIVATE rollcage_runtime)
rollcage_use_driver_headers(runtime_lifetimes)

# ThreadSanitizer excludes the other two. Only the library's own folder is built again.
if(NOT ROLLCAGE_SANITIZE)
  get_target_property(runtime_sources rollcage_runtime SOURCES)
  rollcage_runtime_test(runtime_lifetimes_tsan ${lifetime_sources} ${runtime_sources})
  rollcage_use_driver_headers(runtime_lifetimes_tsan)
  target_compile_options(runtime_lifetimes_tsan PRIVATE -fsanitize=thread -g1)
  target_link_options(runtime_lifetimes_tsan PRIVATE -fsanitize=thread)
  target_link_libraries(runtime_lifetimes_tsan PRIVATE rollcage_runtime)
endif()
