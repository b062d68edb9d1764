#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "cuda/driver.hpp"

namespace rollcage::cuda {

// Questions that we ask the driver for ourselves. None can break a capture. Numbers are 0 where the driver
// will not say. They are members so that rules::Queries can be made from them.
struct Query {
  static int version();  // 13000 for CUDA 13.0
  static bool has_shut_down();

  static uint64_t current_context() {
    CUcontext context = nullptr;
    real.cuCtxGetCurrent(&context);
    return word(context);
  }
  static CUdevice current_device();
  static uint32_t device_attribute(CUdevice_attribute name, CUdevice device);
  static int architecture(CUdevice device);  // 90 for sm_90
  static uint64_t free_memory();
  static uint64_t total_memory();

  // True only if the driver says for certain that the address is in none of its allocations.
  static bool is_unknown_address(uint64_t address);
  static bool is_in_managed_pool(uint64_t address);
  // Not for the legacy stream.
  static CUstreamCaptureStatus capture_status(uint64_t stream);
  static bool is_capturing(uint64_t stream) {
    return capture_status(stream) != CU_STREAM_CAPTURE_STATUS_NONE;
  }
  static bool is_capture_broken(uint64_t stream) {
    return capture_status(stream) == CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  }

  // `kernel` is a CUkernel if `of_library`, and else a CUfunction.
  static uint64_t kernel_attribute(CUfunction_attribute name, uint64_t kernel, bool of_library);
  // On one multiprocessor, or the driver's error.
  static std::variant<uint64_t, CUresult> resident_blocks(uint64_t kernel, uint64_t threads,
                                                          uint64_t shared_bytes);
  static std::string kernel_name(uint64_t kernel, bool of_library);
  // The offset and size of each. Nothing before CUDA 12.4.
  static std::optional<std::vector<std::pair<uint32_t, uint32_t>>> kernel_parameters(uint64_t kernel,
                                                                                     bool of_library);
};

// What the driver logged about this thread's latest failure, if that was in `call`. From CUDA 12.9.
std::string failure_log(std::string_view call);

// Makes a context current for our own calls.
class InContext {
 public:
  explicit InContext(uint64_t context)
      : entered_(ask(real.cuCtxPushCurrent_v2, reinterpret_cast<CUcontext>(context)) == CUDA_SUCCESS) {}
  InContext(const InContext&) = delete;
  ~InContext() {
    CUcontext popped = nullptr;
    if (entered_) real.cuCtxPopCurrent_v2(&popped);
  }

  explicit operator bool() const { return entered_; }

 private:
  bool entered_;
};

}  // namespace rollcage::cuda
