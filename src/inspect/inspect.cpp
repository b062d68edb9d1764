#include "inspect/inspect.hpp"

#include <fmt/core.h>

#include <unordered_set>

#include "formats/image.hpp"
#include "formats/limits.hpp"
#include "inspect/defects.hpp"
#include "inspect/image_checks.hpp"
#include "inspect/ir_checks.hpp"
#include "support/text.hpp"

namespace rollcage::inspect {
namespace {

void pass_limit(const Unit& unit, const support::Error& error, Inspection& inspection) {
  inspection.past_limit = true;
  inspection.not_inspected.push_back(fmt::format("{}: {}", unit.name, error.message));
}

void check_code(const Unit& unit, const Context& context, Inspection& inspection) {
  std::vector<Concern>& concerns = inspection.concerns;
  for (Concern& concern : find_defects(unit, context)) concerns.push_back(std::move(concern));
  const formats::ImageKind kind = formats::image_kind(unit.bytes);
  if (kind == formats::ImageKind::ptx) {
    const formats::PtxModule module = formats::read_ptx(unit.bytes);
    if (module.unfinished) inspection.unfinished = support::shown_name(module.functions.back().name);
    check_ptx(module, context, concerns);
  }
  if (kind == formats::ImageKind::cubin) check_cubin(unit, context, concerns);
}

void check_fatbin(const Unit& unit, const Context& context, Inspection& inspection) {
  const auto skip = [&](std::string_view why) {
    inspection.not_inspected.push_back(fmt::format("{}: {}", unit.name, why));
  };
  const auto list = formats::list_code(unit.bytes);
  if (!list) return skip(list.error().message);
  for (const formats::Code& code : *list) {
    if (code.kind == formats::Code::Kind::other) {
      skip("its LTO-IR for " + code.architecture.text());
    } else if (const auto bytes = formats::unpack(code, formats::kLargestImage)) {
      const auto within = formats::check_limits(*bytes);
      if (!within) return pass_limit(unit, within.error(), inspection);
      check_code({unit.name, *bytes}, context, inspection);
    } else {
      skip(fmt::format("its code for {}, because {}", code.architecture.text(), bytes.error().message));
    }
  }
}

}  // namespace

Inspection inspect(std::span<const Unit> units, const Context& context) {
  Inspection inspection;
  for (const Unit& unit : units) {
    if (const auto within = formats::check_limits(unit.bytes); !within)
      pass_limit(unit, within.error(), inspection);
  }
  // What the other inputs seem to do may depend on that one.
  if (inspection.past_limit) return inspection;
  std::vector<Unit> modules;
  for (const Unit& unit : units) {
    if (formats::looks_like_bitcode(unit.bytes)) {
      inspection.not_inspected.push_back(fmt::format("{}: it is LLVM bitcode or LTO-IR", unit.name));
    } else if (formats::image_kind(unit.bytes) == formats::ImageKind::fatbin) {
      check_fatbin(unit, context, inspection);
    } else {
      check_code(unit, context, inspection);
      if (formats::looks_like_ir(unit.bytes)) modules.push_back(unit);
    }
  }
  if (!modules.empty()) {
    IrProgram program(modules);
    for (const formats::IrFunction& function : program.modules().back().ir.functions) {
      if (function.text.starts_with("define") && !function.body.ends_with('}'))
        inspection.unfinished = support::shown_name(function.name);
    }
    check_dialect(program, context, inspection.concerns);
    check_intrinsics(program, context, inspection.concerns);
    check_aggregates(program, context, inspection.concerns);
  }
  // A fatbin holds the same code for several architectures.
  std::unordered_set<std::string> said;
  std::vector<Concern> distinct;
  for (Concern& concern : inspection.concerns) {
    if (concern.finding.subject.empty()) concern.finding.subject = concern.finding.message;
    if (said.insert(concern.finding.subject).second) distinct.push_back(std::move(concern));
  }
  inspection.concerns = std::move(distinct);
  return inspection;
}

}  // namespace rollcage::inspect
