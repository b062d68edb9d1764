# The public C++ library, librollcage-runtime.so, and the package that find_package(rollcage) finds.

include(CMakePackageConfigHelpers)

set(exports ${PROJECT_SOURCE_DIR}/src/runtime/exports.map)
add_library(rollcage-runtime SHARED $<TARGET_OBJECTS:rollcage_runtime>)
add_library(rollcage::runtime ALIAS rollcage-runtime)
target_link_libraries(rollcage-runtime PRIVATE rollcage_runtime)
target_include_directories(rollcage-runtime INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                      $<INSTALL_INTERFACE:include>)
target_compile_features(rollcage-runtime INTERFACE cxx_std_20)
# Its fork handlers, and the state that it keeps for exit, must outlast a dlclose.
target_link_options(rollcage-runtime PRIVATE LINKER:--no-undefined LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                                             LINKER:--version-script=${exports})
# SOVERSION is the last release that changed a layout or a signature in include/rollcage.
set_target_properties(rollcage-runtime PROPERTIES EXPORT_NAME runtime SOVERSION 0.1
                      SHARES_CXX_RUNTIME ON LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY lib)

install(TARGETS rollcage-runtime EXPORT rollcage LIBRARY DESTINATION lib)
install(DIRECTORY include/rollcage DESTINATION include)
install(EXPORT rollcage NAMESPACE rollcage:: FILE rollcage-config.cmake DESTINATION lib/cmake/rollcage)
write_basic_package_version_file(rollcage-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/rollcage-config-version.cmake DESTINATION lib/cmake/rollcage)

# rollcage_runtime_program(NAME): has a program of this tree use the library as an installed one would.
function(rollcage_runtime_program name)
  target_link_libraries(${name} PRIVATE rollcage::runtime rollcage_options)
  set_target_properties(${name} PROPERTIES SHARES_CXX_RUNTIME ON BUILD_RPATH_USE_ORIGIN ON)
endfunction()

# The library finds the compile worker from its own place, so the build folder has the same shape.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rollcage)
file(CREATE_LINK ../../src/rollcage-worker ${PROJECT_BINARY_DIR}/lib/rollcage/rollcage-worker SYMBOLIC)
add_dependencies(rollcage-runtime rollcage-worker)
