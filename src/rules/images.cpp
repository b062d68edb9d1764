#include "rules/images.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "findings/catalogue/images.hpp"
#include "findings/catalogue/launches.hpp"
#include "formats/limits.hpp"
#include "formats/ptx.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

using formats::Code;

bool may_run(const ImageContents::Piece& piece, int sm) {
  const formats::Architecture& built = piece.architecture;
  if (piece.kind == Code::Kind::other || built.sm == 0) return true;
  if (built.suffix == 'a') return built.sm == sm;
  const bool own_family_only = piece.kind == Code::Kind::cubin || built.suffix == 'f';
  return built.sm <= sm && (!own_family_only || built.sm / 10 == sm / 10);
}

void add_contents(Finding& finding, const ImageContents& contents) {
  constexpr size_t kMostPieces = 40;
  std::vector<std::string> pieces;
  for (const auto& piece : contents.pieces) {
    if (pieces.size() == kMostPieces) {
      pieces.emplace_back("...");
      break;
    }
    const std::string kind = piece.kind == Code::Kind::ptx     ? "PTX " + piece.ptx_version.text()
                             : piece.kind == Code::Kind::cubin ? "a cubin"
                                                               : "other code";
    const std::string text = fmt::format("{} for {}", kind, piece.architecture.text());
    if (std::ranges::count(pieces, text) == 0) pieces.push_back(text);
  }
  if (!pieces.empty()) finding.add("image", "holds " + support::join(pieces, ", "));
}

}  // namespace

Verdict check_extent(std::string_view call, const formats::ImageExtent& extent, uint64_t available) {
  // The search for the end of memory stops there, so more may well follow.
  if (!extent.truncated || available >= formats::kLargestImage) return std::nullopt;
  if (extent.kind == formats::ImageKind::ptx) {
    return Finding(findings::kPtxUnterminated, fmt::format("{} was given PTX with no NUL at its end", call))
        .add("image", fmt::format("readable memory ends after {}", support::exact_size(available)));
  }
  return Finding(findings::kImageTruncated,
                 fmt::format("{} was given a truncated {}", call, name(extent.kind)))
      .add("image", fmt::format("needs at least {}, and there are {}", support::exact_size(extent.size),
                                support::exact_size(available)));
}

ImageContents ImageContents::of(std::string_view image) {
  ImageContents contents;
  if (const auto listed = formats::list_code(image)) {
    for (const Code& code : *listed)
      contents.pieces.push_back({code.kind, code.architecture, code.ptx_version});
  }
  return contents;
}

Finding ptx_too_new(std::string_view call, const ImageContents& contents, const Gpu& gpu) {
  Finding finding(findings::kPtxTooNew, fmt::format("{} needs PTX that is too new for this driver", call));
  add_contents(finding, contents);
  return finding.add("driver", fmt::format("knows the PTX of CUDA {}.{} and earlier",
                                           gpu.driver_version / 1000, gpu.driver_version % 1000 / 10));
}

Verdict check_architectures(std::string_view call, const ImageContents& contents, const Gpu& gpu,
                            bool certain) {
  const auto runs = [&](const ImageContents::Piece& piece) { return may_run(piece, gpu.sm); };
  if (!certain && (gpu.sm == 0 || contents.pieces.empty() || std::ranges::any_of(contents.pieces, runs))) {
    return std::nullopt;
  }
  Finding finding(findings::kNoCodeForGpu, fmt::format("{} found no code that this GPU can run", call));
  add_contents(finding, contents);
  if (gpu.sm != 0) finding.add("GPU", fmt::format("sm_{}", gpu.sm));
  return finding;
}

Verdict check_parameter_limit(std::string_view call, std::string_view ptx) {
  const formats::PtxModule module = formats::read_ptx(ptx);
  const uint64_t limit = formats::most_parameter_bytes(module.header.version, module.header.target.sm);
  for (const formats::PtxFunction& function : module.functions) {
    if (!function.kernel || function.parameter_bytes() <= limit) continue;
    return Finding(findings::kParameterLimit,
                   fmt::format("{} was given a kernel whose parameters take {}", call,
                               support::exact_size(function.parameter_bytes())))
        .add("kernel", support::abbreviated(function.name))
        .add("limit", fmt::format("{} in PTX {} for {}", support::exact_size(limit),
                                  module.header.version.text(), module.header.target.text()));
  }
  return std::nullopt;
}

}  // namespace rollcage::rules
