#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace rollcage::diagnose {

// The functions, instructions and source lines of cubins, by the addresses that they were loaded at.
class DeviceCode {
 public:
  struct Line {
    std::string file;
    int number = 0;
  };

  // Only the images that hold one of `wanted` are read in full.
  DeviceCode(std::span<const std::string_view> images, std::span<const uint64_t> wanted);

  // The symbol, or "" if there is none.
  std::string function(uint64_t address) const;
  uint64_t offset_in_function(uint64_t address) const;
  // The instruction's own line, then the lines that it was inlined at. Empty with no line information.
  std::vector<Line> lines(uint64_t address) const;

  // Whether the address is at a block-wide barrier or just past one, which is where a waiting warp is shown.
  // If so, the barrier's own address; else 0.
  uint64_t barrier_at(uint64_t address) const;

  static constexpr uint64_t kInstructionSize = 16;  // from sm_70 on

 private:
  struct Function {
    std::string name;
    std::string_view code;
  };
  using Functions = std::map<uint64_t, Function>;

  Functions::const_iterator find(uint64_t address) const;
  void read_image(std::string_view image, std::span<const uint64_t> wanted);

  Functions functions_;
  std::map<uint64_t, std::vector<Line>> lines_;  // each holds until the next
};

}  // namespace rollcage::diagnose
