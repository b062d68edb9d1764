file(GLOB fuzz_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
add_executable(fuzz EXCLUDE_FROM_ALL ${fuzz_sources})
add_dependencies(fuzz samples)
target_include_directories(fuzz PRIVATE .)
target_compile_definitions(fuzz PRIVATE SAMPLES="${samples}/" TESTS="${CMAKE_CURRENT_SOURCE_DIR}/")
target_link_libraries(fuzz PRIVATE rollcage_report rollcage_reduce_passes rollcage_diagnose_dump)
if(ROLLCAGE_FUZZ)
  # These alone, since the libraries that they belong to need all the others.
  foreach(source cli/config_file cli/input reduce/safe_options)
    target_sources(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src/${source}.cpp)
  endforeach()
  # libFuzzer is linked ahead of a shared ASan, which must come first.
  set_target_properties(fuzz PROPERTIES HAS_OWN_ASAN ON)
  # Clang 14's ASan cannot start a position-independent program under every setting of address randomisation.
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer -no-pie)
endif()
