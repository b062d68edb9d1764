# The archive of `cpack`, and the layout of the wheel. Include it after every other install rule.

if(SKBUILD)
  # The command itself goes where pip puts scripts, so no Python stands between the shell and the program.
  # `pip install --target` drops a data folder named lib.
  install(CODE "
    file(MAKE_DIRECTORY \"${SKBUILD_DATA_DIR}/libexec\")
    file(RENAME \"\${CMAKE_INSTALL_PREFIX}/bin/rollcage\" \"${SKBUILD_SCRIPTS_DIR}/rollcage\")
    file(RENAME \"\${CMAKE_INSTALL_PREFIX}/lib/rollcage\" \"${SKBUILD_DATA_DIR}/libexec/rollcage\")
    file(MAKE_DIRECTORY \"${SKBUILD_DATA_DIR}/share\")
    file(RENAME \"\${CMAKE_INSTALL_PREFIX}/share/man\" \"${SKBUILD_DATA_DIR}/share/man\")
    foreach(rest bin include lib share)
      file(REMOVE_RECURSE \"\${CMAKE_INSTALL_PREFIX}/\${rest}\")
    endforeach()")
  return()
endif()

# For PYTHONPATH, where the API or the pytest plugin is wanted without pip.
install(DIRECTORY python/rollcage DESTINATION share/rollcage/python PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME rollcage-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_STRIP_FILES ON)
include(CPack)
