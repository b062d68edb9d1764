#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/target.hpp"

// The outline of a PTX module, read in one pass. Every view points into the text. Reading never fails: what
// is not understood is passed over, and it is for the compiler to reject.
namespace rollcage::formats {

struct PtxHeader {
  Version version;
  Architecture target;
};

// The bytes of parameters that a kernel can take, from PTX 8.1 and sm_70 on.
inline constexpr uint64_t kMostParameterBytes = 32'764;
uint64_t most_parameter_bytes(Version version, int sm);

struct PtxVariable {
  std::string_view name;
  uint64_t size = 0;
  uint64_t alignment = 1;
};

struct PtxFunction {
  std::string_view name;
  bool kernel = false;
  std::vector<PtxVariable> parameters;
  std::string_view text;     // from .entry or .func to the closing brace or semicolon
  std::string_view body;     // from after the opening brace; empty for a declaration
  uint64_t local_bytes = 0;  // its own .local variables
  std::vector<std::string_view> callees;
  uint64_t file = 0;  // of the first .loc
  uint64_t line = 0;

  // With the padding between them.
  uint64_t parameter_bytes() const;
};

struct PtxFile {
  uint64_t number = 0;
  std::string_view path;  // without its quotes
};

struct PtxModule {
  PtxHeader header;
  std::vector<PtxFile> files;
  std::vector<PtxFunction> functions;
  bool unfinished = false;  // the text ends inside the last of them
};

// Whether the first thing after the comments is a directive.
bool looks_like_ptx(std::string_view text);

// Reads no further than .target.
PtxHeader read_ptx_header(std::string_view text);

PtxModule read_ptx(std::string_view text);

// Each use of a name of more than `limit` characters, in order. Nearly free where there is none.
std::vector<std::string_view> long_ptx_names(std::string_view text, size_t limit);

}  // namespace rollcage::formats
