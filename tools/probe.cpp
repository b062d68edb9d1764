// Compiles and links only where the compiler has all that Rollcage is built from. See tools/toolchain.sh.

#if defined(__clang__) || __GNUC__ < 12
#error the compiler is not GCC 12 or later
#elif !__has_include(<CLI/Version.hpp>) || !__has_include(<fmt/core.h>) || !__has_include(<toml++/toml.h>)
#error the headers of CLI11, fmt or toml++ are missing
#elif !__has_include(<nlohmann/json.hpp>) || !__has_include(<xxhash.h>) || !__has_include(<elfutils/libdwfl.h>)
#error the headers of nlohmann/json, xxHash or elfutils are missing
#elif defined(FOR_TESTS) && !__has_include(<gtest/gtest.h>)
#error the headers of GoogleTest are missing
#else

#include <elfutils/libdwfl.h>
#include <fmt/core.h>
#include <lz4.h>
#include <zstd.h>

#include <CLI/Version.hpp>
#include <nlohmann/json_fwd.hpp>

#if FMT_VERSION < 90000 || CLI11_VERSION_MAJOR < 2 || NLOHMANN_JSON_VERSION_MINOR < 11
#error fmt is older than 9, CLI11 than 2, or nlohmann/json than 3.11
#endif

int main() {
  return dwfl_report_elf(nullptr, "", "", -1, 0, false) ? LZ4_versionNumber() : ZSTD_versionNumber();
}

#endif
