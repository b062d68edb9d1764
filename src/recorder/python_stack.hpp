#pragma once

#include <array>
#include <string_view>

#include "recorder/cpython.hpp"
#include "recorder/layout.hpp"

namespace rollcage::recorder {

// Whose code a Python file is, from the least to the most likely to hold the mistake.
enum class Origin : uint8_t { framework, installed, user };

Origin origin_of(std::string_view file);

// Names the Python lines of one thread. Both functions give 0 where it has no Python frames.
class PythonStacks {
 public:
  // The one frame that matters: the user's innermost, else the best there is. Fast enough for every call.
  Ref capture() { return python_ ? capture_line() : 0; }
  // That frame and the others, for a finding.
  Ref capture_whole();

 private:
  using Pointer = CPython::Pointer;

  struct KnownCode {
    Pointer code;
    Pointer file;
    Origin origin;
  };
  struct KnownLine {
    Pointer code;
    uint64_t fingerprint;
    int instruction;
    Ref ref;
  };

  Ref capture_line();
  Pointer chosen_frame();
  PythonFrameRecord describe(Pointer frame, bool chosen) const;

  const CPython* python_ = CPython::find();
  std::array<KnownCode, 256> codes_{};
  std::array<KnownLine, 512> lines_{};
};

}  // namespace rollcage::recorder
