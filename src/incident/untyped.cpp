#include "incident/untyped.hpp"

#include <fmt/core.h>

#include "findings/catalogue/compilers.hpp"
#include "settings/values.hpp"

namespace rollcage::incident {
namespace {

using findings::Detail;
using findings::Failure;

std::string between(std::string_view text, std::string_view start, std::string_view end) {
  const size_t at = text.find(start);
  if (at == text.npos) return {};
  text.remove_prefix(at + start.size());
  return std::string(text.substr(0, text.find(end)));
}

Failure failure_in_words(const findings::Finding& finding) {
  if (finding.rule == findings::kCompilerCrashed.id)
    return {Failure::Kind::crashed, between(finding.message, "crashed (", ")")};
  if (const std::string signal = between(finding.message, "killed by ", " "); !signal.empty())
    return {Failure::Kind::crashed, signal};
  if (finding.rule == findings::kCompileTimedOut.id) {
    const auto limit = settings::parse_seconds(between(finding.message, "stopped after ", " s"));
    return {.kind = Failure::Kind::timed_out, .seconds = limit ? *limit : 0};
  }
  if (finding.rule == findings::kCompileOutOfMemory.id) {
    std::string size = between(finding.message, "stopped at ", " of memory");
    std::erase(size, ' ');
    const auto limit = settings::parse_size(size);
    return {.kind = Failure::Kind::out_of_memory, .bytes = limit ? *limit : 0};
  }
  const std::string code = between(finding.outcome, "own code, ", ";");
  return code.empty() ? Failure() : Failure{Failure::Kind::rejected, "status " + code};
}

Detail::Kind kind_by_label(std::string_view label) {
  if (label == "ended") return Detail::Kind::ended;
  if (label == "crash") return Detail::Kind::crash_site;
  if (label == "reduced") return Detail::Kind::reduced;
  if (label == "before") return Detail::Kind::background;
  const bool of_inputs = label == "inputs" || label == "options" || label == "depends on";
  return of_inputs ? Detail::Kind::of_inputs : Detail::Kind::evidence;
}

}  // namespace

void infer_typed_fields(findings::Finding& finding) {
  finding.failure = failure_in_words(finding);
  const std::string address = fmt::format("{:#x},", finding.object);
  for (Detail& detail : finding.details) {
    detail.kind = detail.text.starts_with(address) ? Detail::Kind::created : kind_by_label(detail.label);
    if (detail.kind != Detail::Kind::created && detail.kind != Detail::Kind::ended) continue;
    const std::string rest = between(detail.text, " cu", ",");
    if (!rest.empty()) detail.call = "cu" + rest;
  }
}

void infer_typed_fields(PastCall& call) {
  call.releases =
      call.name.find("Destroy") != std::string::npos || call.name.find("Free") != std::string::npos;
}

}  // namespace rollcage::incident
