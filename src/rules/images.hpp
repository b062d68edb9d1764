#pragma once

#include "formats/image.hpp"
#include "rules/evidence.hpp"

namespace rollcage::rules {

// `available` is how much of the image can be read.
Verdict check_extent(std::string_view call, const formats::ImageExtent& extent, uint64_t available);

// What an image holds, kept for when it fails to load, which a lazy driver may tell only at the first launch.
struct ImageContents {
  struct Piece {
    formats::Code::Kind kind;
    formats::Architecture architecture;
    formats::Version ptx_version;
  };
  std::vector<Piece> pieces;

  static ImageContents of(std::string_view image);
};

struct Gpu {
  int sm = 0;
  int driver_version = 0;  // 13000 for CUDA 13.0
};

// After the driver has rejected an image.
Finding ptx_too_new(std::string_view call, const ImageContents& contents, const Gpu& gpu);
// `certain`: the driver's code says that this is the cause.
Verdict check_architectures(std::string_view call, const ImageContents& contents, const Gpu& gpu,
                            bool certain);
Verdict check_parameter_limit(std::string_view call, std::string_view ptx);

}  // namespace rollcage::rules
