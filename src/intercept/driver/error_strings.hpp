#pragma once

#include "intercept/driver/call.hpp"
#include "intercept/failures/broken_captures.hpp"
#include "intercept/failures/error_texts.hpp"

namespace rollcage::intercept::driver {

// The handler of cuGetErrorString.
class AddCause : public Handler {
 public:
  AddCause(CUresult code, const char** text) : code_(code), text_(text) {}

  // cuDNN asks for the text of every success.
  bool is_routine() const { return code_ == CUDA_SUCCESS; }
  static bool needs_update() { return false; }
  void update(Call& /*call*/) override {
    if (code_ == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) failures::show_held_captures();
    if (const char* text = failures::text_with_cause(code_)) *text_ = text;
  }

 private:
  CUresult code_;
  const char** text_;
};

}  // namespace rollcage::intercept::driver
