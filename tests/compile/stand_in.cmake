add_library(stand_in_compiler SHARED compile/stand_in_compiler.cpp)
set_target_properties(stand_in_compiler PROPERTIES OUTPUT_NAME nvrtc SOVERSION 99
                                                   LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/stand-in)
