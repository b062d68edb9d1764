#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/target.hpp"
#include "support/result.hpp"

// What the driver's module loaders take.
namespace rollcage::formats {

enum class ImageKind { unknown, cubin, fatbin, fatbin_wrapper, ptx };

// "cubin", "fatbin", "PTX".
std::string_view name(ImageKind kind);

ImageKind image_kind(std::string_view bytes);

struct ImageExtent {
  ImageKind kind = ImageKind::unknown;
  // The image's bytes, for PTX with its NUL; 0 if the kind is unknown. If truncated, the least that it needs.
  uint64_t size = 0;
  bool truncated = false;
  uint64_t wrapped = 0;  // for a wrapper, the address of its fatbin, which is to be measured in turn
};

// `memory` is all that can be read from the image's address on. Only headers are touched, and PTX's text.
ImageExtent measure_image(std::string_view memory);

// One piece of code in an image.
struct Code {
  enum class Kind { cubin, ptx, other };  // other: LTO-IR, or something newer than we are
  enum class Packing { none, lz4, zstd, unknown };

  Kind kind = Kind::other;
  Architecture architecture;
  Version ptx_version;
  std::string_view stored;  // within the image
  Packing packing = Packing::none;
  uint64_t unpacked_size = 0;
};

// `image` is as long as it was measured to be. A cubin or PTX holds itself. Only headers are read.
// An error says how a fatbin is damaged, or that the image is of no kind that holds code.
support::Result<std::vector<Code>> list_code(std::string_view image);

// The code's bytes, PTX without its NUL. An error if they are damaged or would be more than `limit`.
support::Result<std::string> unpack(const Code& code, uint64_t limit);

// What an image holds, without its bytes. A lazy driver may fail to load it only at the first launch.
struct ImageContents {
  struct Piece {
    Code::Kind kind;
    Architecture architecture;
    Version ptx_version;
  };
  std::vector<Piece> pieces;

  static ImageContents of(std::string_view image);
};

}  // namespace rollcage::formats
