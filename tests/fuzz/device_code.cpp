#include "fuzz/device_code.hpp"

#include "fuzz/target.hpp"
#include "inspect/defects.hpp"
#include "inspect/inspect.hpp"

namespace rollcage::fuzz {

std::vector<std::string> check_and_repair(std::string_view bytes) {
  // A shortened name or path must itself be within these.
  constexpr settings::Thresholds kLow{.name = 130, .path = 200, .copy = 16, .argument = 8, .frame = 64};
  const inspect::Context oldest{
      .ir_version = {1, 5}, .lto = true, .line_table = true, .may_be_dumped = true, .limits = kLow};
  std::string repaired(bytes);
  const bool announced = !inspect::repair_defects(repaired, oldest).empty();
  require(announced || repaired == bytes, "every repair is announced");

  std::vector<std::string> rules;
  const inspect::Unit unit{"input", bytes};
  for (const inspect::Concern& concern : inspect::inspect({&unit, 1}, {.limits = kLow}).concerns) {
    require(!concern.finding.message.empty(), "a finding has a message");
    rules.push_back(concern.finding.rule);
  }
  return rules;
}

}  // namespace rollcage::fuzz
