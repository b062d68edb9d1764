#include "rules/evidence.hpp"

#include <fmt/core.h>

#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::rules {
namespace {

void add_ending(Finding& finding, const tracker::Life& life, std::string_view manner) {
  if (!life.ended) return;
  const double seconds = support::seconds_between(life.ended->tick, support::ticks());
  finding.add(
      findings::Detail::Kind::ended, "ended",
      fmt::format("{} earlier{} by {},", support::describe_duration(seconds), manner, life.ended->call),
      life.ended->site);
  finding.details.back().call = life.ended->call;
}

void add_creation(Finding& finding, const tracker::Life& life, std::string label, std::string text) {
  finding.add(findings::Detail::Kind::created, std::move(label), std::move(text), life.created.site);
  if (life.created.call) finding.details.back().call = life.created.call;
}

}  // namespace

void add_history(Finding& finding, const tracker::Object& object) {
  const std::string_view kind = name(object.kind);
  const std::string origin =
      object.created.call ? fmt::format("created by {}", object.created.call) : "first seen";
  add_creation(finding, object, std::string(kind.substr(kind.size() > 10 ? kind.rfind(' ') + 1 : 0)),
               fmt::format("{:#x}, {}", object.handle, origin));
  add_ending(finding, object, object.ended_with_owner ? ", with its owner," : "");
  finding.object = object.handle;
}

void add_history(Finding& finding, const tracker::Block& block) {
  add_creation(finding, block, "block",
               fmt::format("{:#x}, {} of {}, from {}", block.base, support::exact_size(block.size),
                           name(block.memory), block.created.call));
  add_ending(finding, block, "");
  finding.object = block.base;
}

Finding about_kernel(const findings::Rule& rule, std::string_view kernel, std::string message) {
  Finding finding(rule, std::move(message));
  finding.add(findings::Detail::Kind::kernel, "kernel", support::shown_name(kernel));
  return finding;
}

}  // namespace rollcage::rules
