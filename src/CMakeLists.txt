# Each line says which parts a folder may use; ARCHITECTURE.md says what each is for.

rollcage_library(support Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(support/fmt_library.cpp PROPERTIES COMPILE_OPTIONS "-fkeep-inline-functions;-w"
                                                               SKIP_UNITY_BUILD_INCLUSION ON)
rollcage_library(findings rollcage_support nlohmann_json::nlohmann_json)
rollcage_library(settings rollcage_findings)
rollcage_library(formats rollcage_support static::lz4 static::zstd)
