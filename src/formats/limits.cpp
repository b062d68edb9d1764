#include "formats/limits.hpp"

#include <fmt/core.h>

#include "formats/bytes.hpp"
#include "formats/image.hpp"
#include "formats/ir.hpp"
#include "formats/ir_tokens.hpp"
#include "formats/ptx.hpp"
#include "formats/ptx_tokens.hpp"
#include "support/text.hpp"

namespace rollcage::formats {
namespace {

support::Result<> check_unpacked_size(std::string_view fatbin) {
  const auto list = list_code(fatbin);
  if (!list) return {};
  uint64_t total = 0;
  for (const Code& code : *list) {
    if (code.kind == Code::Kind::other) continue;
    total = saturating_add(total, code.unpacked_size);
    if (code.kind == Code::Kind::ptx && code.unpacked_size > kLargestText) {
      return support::Error{fmt::format("its PTX for {} is larger than the limit of {}",
                                        code.architecture.text(), support::describe_size(kLargestText))};
    }
  }
  const uint64_t limit = unpacking_limit(fatbin.size());
  if (total <= limit) return {};
  return support::Error{fmt::format("it unpacks to {}, over the limit of {} for a fatbin of its size",
                                    support::describe_size(total), support::describe_size(limit))};
}

}  // namespace

uint64_t size_limit(std::string_view start) {
  const ImageKind kind = image_kind(start.substr(0, 20));
  const bool binary = kind == ImageKind::cubin || kind == ImageKind::fatbin || looks_like_bitcode(start);
  return binary ? kLargestImage : kLargestText;
}

uint64_t unpacking_limit(uint64_t fatbin_size) {
  constexpr uint64_t kAllowance = 64 << 20;
  constexpr uint64_t kRatio = 100;
  return saturating_add(kAllowance, saturating_multiply(kRatio, fatbin_size));
}

support::Error too_large(uint64_t limit) {
  return {"it is larger than the limit of " + support::describe_size(limit)};
}

support::Result<> check_limits(std::string_view bytes) {
  if (const uint64_t limit = size_limit(bytes); bytes.size() > limit) return too_large(limit);
  if (image_kind(bytes) == ImageKind::fatbin) return check_unpacked_size(bytes);
  const bool too_deep = looks_like_ptx(bytes)
                            ? PtxTokens(bytes).nests_deeper_than(kDeepestNesting)
                            : looks_like_ir(bytes) && IrTokens(bytes).nests_deeper_than(kDeepestNesting);
  if (!too_deep) return {};
  return support::Error{fmt::format("its brackets nest deeper than the limit of {}", kDeepestNesting)};
}

}  // namespace rollcage::formats
