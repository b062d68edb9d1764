// Distributions ship no static libfmt, and its header-only mode adds seconds to every file. This one file
// is compiled with -fkeep-inline-functions and so holds the library; the rest include <fmt/core.h> alone.
#define FMT_HEADER_ONLY
#include <fmt/format.h>
