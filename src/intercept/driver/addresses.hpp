#pragma once

#include "intercept/driver/call.hpp"

namespace rollcage::intercept::driver {

// cuGetProcAddress: the driver chooses the variant, and the address that it returns tells us which export
// that is.
class SwapAddress : public Handler {
 public:
  explicit SwapAddress(void** address) : address_(address) {}
  void update(Call& call) override;

 private:
  void** address_;
};

}  // namespace rollcage::intercept::driver
