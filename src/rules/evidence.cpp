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
      "ended",
      fmt::format("{} earlier{} by {},", support::describe_duration(seconds), manner, life.ended->call),
      life.ended->site);
}

}  // namespace

void add_history(Finding& finding, const tracker::Object& object) {
  const std::string_view kind = name(object.kind);
  const std::string origin =
      object.created.call ? fmt::format("created by {}", object.created.call) : "first seen";
  finding.add(std::string(kind.substr(kind.size() > 10 ? kind.rfind(' ') + 1 : 0)),
              fmt::format("{:#x}, {}", object.handle, origin), object.created.site);
  add_ending(finding, object, object.ended_with_owner ? ", with its owner," : "");
  finding.object = object.handle;
}

void add_history(Finding& finding, const tracker::Block& block) {
  finding.add("block",
              fmt::format("{:#x}, {} of {}, from {}", block.base, support::exact_size(block.size),
                          name(block.memory), block.created.call),
              block.created.site);
  add_ending(finding, block, "");
  finding.object = block.base;
}

}  // namespace rollcage::rules
