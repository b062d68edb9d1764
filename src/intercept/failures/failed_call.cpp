#include "intercept/failures/failed_call.hpp"

#include <fmt/core.h>

#include "cuda/codes.hpp"
#include "intercept/failures/error_texts.hpp"
#include "intercept/guard/guard.hpp"
#include "recorder/store.hpp"

namespace rollcage::intercept::failures {

bool FailedCall::describe(Finding& finding, std::string_view outcome) const {
  if (user_settings().suppresses(finding.rule)) return false;
  finding.at.id = record.site;
  finding.outcome = fmt::format("{} {}", outcome, cuda::result_name(result));
  // Its own incident shows the call as failed, not as in flight.
  record.failure = recorder::intern(cuda::result_name(result), recorder::Need::call_or_error);
  record.in_flight = 0;
  remember_cause(result, finding);
  return true;
}

void FailedCall::report(Finding finding, std::string_view outcome) const {
  if (describe(finding, outcome)) intercept::report(std::move(finding));
}

}  // namespace rollcage::intercept::failures
