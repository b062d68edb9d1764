#pragma once

#include "intercept/driver/call.hpp"

// Handlers for the calls that give out the addresses of functions.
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

// The hook of cuGetExportTable, which notes its caller and changes nothing.
CUresult get_export_table(const void** table, const CUuuid* id);

}  // namespace rollcage::intercept::driver
