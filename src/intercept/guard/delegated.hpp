#pragma once

#include <optional>
#include <string>

#include "incident/delegation.hpp"

namespace rollcage::intercept {

// A finding that the supervisor is to finish, store and print. Giving it over takes no time, and it is shown
// however soon the process dies. Each step returns false if there is no supervisor to take it.
class DelegatedFinding {
 public:
  // Make it on the thread that made the call, as for report().
  explicit DelegatedFinding(findings::Finding finding, std::optional<incident::Delegation::Fault> fault = {});

  findings::Finding& finding() { return delegation_.finding; }
  // With a better account of the same call.
  void replace(findings::Finding better, incident::Delegation::Fault fault) {
    delegation_.fault = std::move(fault);
    better.at = delegation_.finding.at;
    delegation_.finding = std::move(better);
  }

  bool hold() { return send(incident::Delegation::Step::hold); }
  bool hold_for_failure() { return send(incident::Delegation::Step::hold_for_failure); }
  bool publish() { return send(incident::Delegation::Step::publish); }
  bool withdraw() { return send(incident::Delegation::Step::withdraw); }

  // Once it is published: enters it for the Python in this process, and returns a line for exceptions. The
  // supervisor prints the rest.
  std::string enter_in_journal() const;

 private:
  bool send(incident::Delegation::Step step);

  incident::Delegation delegation_;
};

}  // namespace rollcage::intercept
