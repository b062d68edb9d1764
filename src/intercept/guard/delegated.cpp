#include "intercept/guard/delegated.hpp"

#include <fmt/core.h>

#include <atomic>

#include "findings/text.hpp"
#include "intercept/guard/guard.hpp"
#include "intercept/guard/journal.hpp"
#include "recorder/reader.hpp"
#include "recorder/store.hpp"
#include "recorder/writer.hpp"
#include "support/supervisor_link.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::intercept {

DelegatedFinding::DelegatedFinding(findings::Finding finding,
                                   std::optional<incident::Delegation::Fault> fault) {
  static std::atomic<uint64_t> last_key;
  finding.at.id = recorder::Writer::of_this_thread().whole_site(finding.at.id);
  delegation_ = {.key = ++last_key,
                 .made = support::ticks(),
                 .finding = std::move(finding),
                 .fault = std::move(fault),
                 .out = user_settings().out,
                 .test = incident::current_test()};
}

bool DelegatedFinding::send(incident::Delegation::Step step) {
  delegation_.step = step;
  return recorder::is_watched() && support::send_request(support::Request::finding, to_bytes(delegation_));
}

std::string DelegatedFinding::enter_in_journal() const {
  findings::Finding finding = delegation_.finding;
  const recorder::Reader recording(recorder::own_recording());
  for (findings::Site* site : finding.sites()) recording.expand(*site);
  enter_delegated(delegation_.key, finding);
  const bool has_line = finding.culprit && !finding.culprit->at.python.empty();
  return support::printable(fmt::format("rollcage: {}{} (see its {} finding)", finding.message,
                                        has_line ? ", launched at " + describe(finding.culprit->at) : "",
                                        finding.rule)) +
         "\n";
}

}  // namespace rollcage::intercept
