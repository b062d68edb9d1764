rollcage_test_program(stress stress/calls.cpp $<TARGET_OBJECTS:scenario_main>)

if(NOT ROLLCAGE_SANITIZE)
  file(GLOB tracker_sources ${PROJECT_SOURCE_DIR}/src/tracker/*.cpp ${PROJECT_SOURCE_DIR}/src/support/guest.cpp)
  list(FILTER tracker_sources EXCLUDE REGEX "/code\\.cpp$")  # it would need all of `formats`
  add_executable(tracker_threads stress/tracker_threads.cpp ${tracker_sources})
  set_target_properties(tracker_threads PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(tracker_threads PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(tracker_threads PRIVATE -fsanitize=thread -O1 -g1)
  target_link_options(tracker_threads PRIVATE -fsanitize=thread)
endif()
