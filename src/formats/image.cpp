#include "formats/image.hpp"

#include <fmt/core.h>
#include <lz4.h>
#include <zstd.h>

#include "formats/bytes.hpp"
#include "formats/cubin.hpp"
#include "formats/ptx.hpp"
#include "support/text.hpp"

namespace rollcage::formats {
namespace {

constexpr uint32_t kFatbinMagic = 0xba55ed50;
constexpr uint32_t kWrapperMagic = 0x466243b1;

struct FatbinWrapper {
  uint32_t magic;
  uint32_t version;
  uint64_t fatbin;
};

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t entries_size;
};

struct FatbinEntry {
  enum Kind : uint16_t { ptx = 1, cubin = 2 };
  enum Flag : uint64_t {
    old_packing = 0x1000,
    lz4 = 0x2000,
    other_packing = 0x4000,
    zstd = 0x8000,
    scrambled = 0x10000,
    architecture_specific = 0x100000,
    family_specific = 0x200000,
  };

  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t packed_size;
  uint32_t options_offset;
  uint16_t minor;
  uint16_t major;
  uint32_t sm;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t flags;
  uint64_t scrambling_key;
  uint64_t unpacked_size;
};

Code describe_entry(const FatbinEntry& entry, std::string_view payload) {
  Code code{.architecture = {static_cast<int>(entry.sm & 0xffff)}, .stored = payload};
  if (entry.kind == FatbinEntry::cubin) code.kind = Code::Kind::cubin;
  if (entry.kind == FatbinEntry::ptx) {
    code.kind = Code::Kind::ptx;
    code.ptx_version = {entry.major, entry.minor};
  }
  if (entry.flags & FatbinEntry::architecture_specific) code.architecture.suffix = 'a';
  if (entry.flags & FatbinEntry::family_specific) code.architecture.suffix = 'f';
  code.unpacked_size = payload.size();
  if (entry.flags & (FatbinEntry::old_packing | FatbinEntry::other_packing | FatbinEntry::scrambled)) {
    code.packing = Code::Packing::unknown;
  } else if (entry.flags & (FatbinEntry::lz4 | FatbinEntry::zstd)) {
    code.packing = entry.flags & FatbinEntry::lz4 ? Code::Packing::lz4 : Code::Packing::zstd;
    code.stored = payload.substr(0, entry.packed_size);
    code.unpacked_size = entry.unpacked_size;
  }
  return code;
}

support::Result<std::vector<Code>> list_fatbin(std::string_view image) {
  const ImageExtent extent = measure_image(image);
  if (extent.truncated) {
    return support::Error{fmt::format("the fatbin needs {} bytes and has {}",
                                      support::with_commas(extent.size), support::with_commas(image.size()))};
  }
  const FatbinHeader header = read_at<FatbinHeader>(image, 0).value_or(FatbinHeader{});
  std::vector<Code> list;
  for (std::string_view rest = slice(image, header.header_size, header.entries_size); !rest.empty();) {
    const auto entry = read_at<FatbinEntry>(rest, 0);
    if (!entry || entry->header_size < sizeof(FatbinEntry) ||
        saturating_add(entry->header_size, entry->padded_size) > rest.size()) {
      return support::Error{fmt::format("entry {} of the fatbin does not fit in it", list.size() + 1)};
    }
    list.push_back(describe_entry(*entry, rest.substr(entry->header_size, entry->padded_size)));
    rest.remove_prefix(entry->header_size + entry->padded_size);
  }
  return list;
}

// Asked before any memory is set aside for what a header claims.
bool may_unpack_to_its_size(const Code& code) {
  constexpr uint64_t kBestRatioOfLz4 = 255;
  if (code.packing == Code::Packing::lz4) return code.unpacked_size / kBestRatioOfLz4 <= code.stored.size();
  const uint64_t framed = ZSTD_getFrameContentSize(code.stored.data(), code.stored.size());
  if (framed == ZSTD_CONTENTSIZE_UNKNOWN) return true;
  // Further frames may hold the rest.
  const bool only_frame =
      ZSTD_findFrameCompressedSize(code.stored.data(), code.stored.size()) == code.stored.size();
  return only_frame ? framed == code.unpacked_size : framed <= code.unpacked_size;
}

bool decompress(const Code& code, std::string& bytes) {
  if (!may_unpack_to_its_size(code)) return false;
  bytes.resize(code.unpacked_size);
  if (code.packing == Code::Packing::zstd) {
    return ZSTD_decompress(bytes.data(), bytes.size(), code.stored.data(), code.stored.size()) ==
           bytes.size();
  }
  if (code.stored.size() > LZ4_MAX_INPUT_SIZE || bytes.size() > LZ4_MAX_INPUT_SIZE) return false;
  const int size = static_cast<int>(bytes.size());
  return LZ4_decompress_safe(code.stored.data(), bytes.data(), static_cast<int>(code.stored.size()), size) ==
         size;
}

}  // namespace

std::string_view name(ImageKind kind) {
  switch (kind) {
    case ImageKind::cubin: return "cubin";
    case ImageKind::fatbin: return "fatbin";
    case ImageKind::fatbin_wrapper: return "fatbin wrapper";
    case ImageKind::ptx: return "PTX";
    case ImageKind::unknown: break;
  }
  return "image";
}

ImageKind image_kind(std::string_view bytes) {
  const uint32_t magic = read_at<uint32_t>(bytes, 0).value_or(0);
  if (magic == kFatbinMagic) return ImageKind::fatbin;
  if (magic == kWrapperMagic) return ImageKind::fatbin_wrapper;
  if (looks_like_cubin(bytes)) return ImageKind::cubin;
  return looks_like_ptx(bytes) ? ImageKind::ptx : ImageKind::unknown;
}

ImageExtent measure_image(std::string_view memory) {
  ImageExtent extent{image_kind(memory)};
  switch (extent.kind) {
    case ImageKind::unknown: break;
    case ImageKind::cubin: extent.size = cubin_extent(memory); break;
    case ImageKind::ptx: extent.size = std::min(memory.find('\0'), memory.size()) + 1; break;
    case ImageKind::fatbin: {
      const auto header = read_at<FatbinHeader>(memory, 0);
      extent.size = header ? saturating_add(header->header_size, header->entries_size) : sizeof(FatbinHeader);
      break;
    }
    case ImageKind::fatbin_wrapper:
      extent.size = sizeof(FatbinWrapper);
      extent.wrapped = read_at<FatbinWrapper>(memory, 0).value_or(FatbinWrapper{}).fatbin;
      break;
  }
  extent.truncated = extent.size > memory.size();
  return extent;
}

support::Result<std::vector<Code>> list_code(std::string_view image) {
  Code code{.stored = image, .unpacked_size = image.size()};
  switch (image_kind(image)) {
    case ImageKind::fatbin: return list_fatbin(image);
    case ImageKind::cubin:
      code.kind = Code::Kind::cubin;
      code.architecture = cubin_architecture(image);
      return std::vector{code};
    case ImageKind::ptx: {
      const PtxHeader header = read_ptx_header(image);
      code.kind = Code::Kind::ptx;
      code.architecture = header.target;
      code.ptx_version = header.version;
      return std::vector{code};
    }
    default: return support::Error{"it is not PTX, a cubin or a fatbin"};
  }
}

support::Result<std::string> unpack(const Code& code, uint64_t limit) {
  if (code.packing == Code::Packing::unknown)
    return support::Error{"it is packed in a way that is not known"};
  if (code.unpacked_size > limit) {
    return support::Error{fmt::format("it unpacks to {}, over the limit of {}",
                                      support::describe_size(code.unpacked_size),
                                      support::describe_size(limit))};
  }
  std::string bytes;
  if (code.packing == Code::Packing::none) {
    bytes = code.stored;
  } else if (!decompress(code, bytes)) {
    return support::Error{"its compressed data is damaged"};
  }
  if (code.kind == Code::Kind::ptx) bytes.resize(std::min(bytes.find('\0'), bytes.size()));
  return bytes;
}

ImageContents ImageContents::of(std::string_view image) {
  ImageContents contents;
  if (const auto listed = list_code(image)) {
    for (const Code& code : *listed)
      contents.pieces.push_back({code.kind, code.architecture, code.ptx_version});
  }
  return contents;
}

}  // namespace rollcage::formats
