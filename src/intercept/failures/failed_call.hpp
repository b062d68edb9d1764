#pragma once

#include <cuda.h>

#include "findings/finding.hpp"
#include "recorder/layout.hpp"

// What follows a failed driver call inside the program: reports that involve the supervisor, other threads or
// later calls.
namespace rollcage::intercept::failures {

using findings::Finding;

struct FailedCall {
  // Completes a finding about it: its site, and an outcome that ends with the result's name. False if the
  // rule is suppressed.
  bool describe(Finding& finding, std::string_view outcome) const;
  void report(Finding finding, std::string_view outcome) const;

  const char* name;
  recorder::CallRecord& record;  // with its site
  CUresult result;
};

}  // namespace rollcage::intercept::failures
