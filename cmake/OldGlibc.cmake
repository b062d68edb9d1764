# Links against an older glibc than this system's, so that the result runs there too. tools/wheel.sh does so.

set(ROLLCAGE_GLIBC_SYSROOT "" CACHE PATH "A tree with glibc 2.28 in lib64 and usr/lib64, to link against")
if(NOT ROLLCAGE_GLIBC_SYSROOT)
  return()
endif()

set(root ${ROLLCAGE_GLIBC_SYSROOT})
add_library(rollcage_old_glibc OBJECT src/old_glibc/missing.cpp)
target_include_directories(rollcage_old_glibc PRIVATE src)
target_link_options(rollcage_options INTERFACE -B${root}/usr/lib64 -L${root}/usr/lib64 LINKER:--sysroot=${root}
                    LINKER:-rpath-link,${root}/lib64 LINKER:--as-needed)
target_link_libraries(rollcage_options INTERFACE $<TARGET_OBJECTS:rollcage_old_glibc> -lpthread -ldl -lrt)
add_dependencies(rollcage_options rollcage_old_glibc)
