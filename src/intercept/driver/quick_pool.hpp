#pragma once

#include "intercept/driver/allocations.hpp"
#include "intercept/driver/quick_call.hpp"

namespace rollcage::intercept::driver {

// Allocating and freeing in stream order. Each `admit` takes the call's own arguments, and says whether the
// driver may be called with no more checks.
class QuickPool : public QuickCall {
 public:
  using QuickCall::QuickCall;

  [[gnu::always_inline]] bool admit(CUdeviceptr* address, size_t size, CUstream stream) noexcept try {
    allocated_ = address;
    size_ = size;
    return can_write(address) && approve(stream, {word(address), size, word(stream)}) && enter_driver();
  } catch (const std::exception&) {
    return false;
  }

  [[gnu::always_inline]] bool admit(CUdeviceptr* address, size_t size, CUmemoryPool pool,
                                    CUstream stream) noexcept try {
    allocated_ = address;
    size_ = size;
    pool_ = word(pool);
    return can_write(address) && approve(stream, {word(address), size, word(pool), word(stream)}) &&
           thread().find_live(Kind::pool, word(pool)) && enter_driver();
  } catch (const std::exception&) {
    return false;
  }

  [[gnu::always_inline]] bool admit(CUdeviceptr address, CUstream stream) noexcept try {
    if (!approve(stream, {address, word(stream)})) return false;
    freed_ = thread().find_live(address);
    return freed_ && enter_driver();
  } catch (const std::exception&) {
    return false;
  }

  [[gnu::always_inline]] bool finish(CUresult result) noexcept try {
    if (!QuickCall::finish(result)) return false;
    if (allocated_) {
      add_pooled(thread(), moment(), *allocated_, size_, record()->stream, pool_);
    } else {
      thread().process.tracker.device.end(freed_, moment());
    }
    return true;
  } catch (const std::exception&) {
    return false;
  }

 private:
  [[gnu::always_inline]] bool approve(CUstream stream, std::initializer_list<uint64_t> arguments) {
    if (!begin(recorder::Role::plain) || thread().process.guarded) return false;
    record_arguments(arguments);
    return approve_stream(stream);
  }

  const CUdeviceptr* allocated_ = nullptr;
  size_t size_ = 0;
  uint64_t pool_ = 0;
  tracker::Blocks::LiveBlock freed_;
};

}  // namespace rollcage::intercept::driver
