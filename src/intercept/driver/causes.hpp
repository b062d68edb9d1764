#pragma once

#include "intercept/driver/call.hpp"

// Carries a finding into the client's own error message, for the clients that call cuGetErrorString. Some do
// so later and on another thread, so the latest cause is kept for each code until that code is returned
// without one.
namespace rollcage::intercept::driver {

void remember_cause(CUresult code, const Finding& finding);
void forget_cause(CUresult code);

class AddCause : public Handler {
 public:
  AddCause(CUresult code, const char** text) : code_(code), text_(text) {}
  void update(Call& call) override;

 private:
  CUresult code_;
  const char** text_;
};

}  // namespace rollcage::intercept::driver
