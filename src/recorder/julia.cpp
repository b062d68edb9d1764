#include "recorder/julia.hpp"

#include <cstdlib>
#include <span>

#include "support/symbol.hpp"

namespace rollcage::recorder {
namespace {

// jl_frame_t. The array and its strings come from malloc.
struct JuliaFrame {
  char* function;
  char* file;
  int line;
  void* method;
  int from_c;
  int inlined;
};

}  // namespace

std::vector<findings::Frame> julia_frames(uint64_t address) {
  // Julia prints its own crashes with this. It makes no Julia object, so the collector may run meanwhile.
  int (*look_up)(JuliaFrame**, uintptr_t, int skip_c, int no_inlined) = nullptr;
  int (*major)() = nullptr;
  int (*minor)() = nullptr;
  const bool is_julia = support::find_symbol(look_up, "jl_getFunctionInfo") &&
                        support::find_symbol(major, "jl_ver_major") &&
                        support::find_symbol(minor, "jl_ver_minor");
  if (!is_julia || major() != 1 || minor() < 10 || minor() > 12) return {};

  JuliaFrame* found = nullptr;
  const int count = look_up(&found, address, 1, 0);
  std::vector<findings::Frame> frames;
  for (const JuliaFrame& frame : std::span(found, count)) {
    if (frame.function && frame.file && frame.line > 0)
      frames.push_back({frame.function, frame.file, frame.line, kGeneratedCode, address});
    std::free(frame.function);
    std::free(frame.file);
  }
  std::free(found);
  return frames;
}

}  // namespace rollcage::recorder
