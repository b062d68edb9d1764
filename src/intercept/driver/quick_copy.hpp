#pragma once

#include "intercept/driver/copies.hpp"
#include "intercept/driver/quick_call.hpp"

namespace rollcage::intercept::driver {

// A copy or set of one range. `Role` is work, or wait for one that returns only when its stream is done.
template <recorder::Role Role>
class QuickCopy : public QuickCall {
 public:
  using QuickCall::QuickCall;

  // Whether the driver may be called with no more checks.
  [[gnu::always_inline]] bool admit(std::initializer_list<uint64_t> arguments, CUstream stream,
                                    const Side& target, const Side& source) noexcept try {
    // The driver can crash in a copy only if it touches the host's memory, and then the native stack is
    // wanted.
    const Site detail = target.may_be_on_host() || source.may_be_on_host() ? Site::whole : Site::brief;
    if (!begin(Role, detail) || thread().process.faults_can_hide || thread().process.guarded) return false;
    record_arguments(arguments);
    recorder::note_gil(*record());
    if (!approve_order(stream) || !approve(target, support::Access::write) ||
        !approve(source, support::Access::read))
      return false;
    if (StreamOrder* order = Role == recorder::Role::work ? thread().orders.of(*record()) : nullptr)
      turn_ = order->begin(*record(), StreamOrder::Holder::copy);
    return enter_driver();
  } catch (const std::exception&) {
    return false;
  }

  // The same for a set.
  [[gnu::always_inline]] bool admit(std::initializer_list<uint64_t> arguments, CUstream stream,
                                    CUdeviceptr address, uint64_t element_size, uint64_t count) noexcept {
    return admit(arguments, stream, set_side(address, element_size, count, 1, 0), {});
  }

  [[gnu::always_inline]] bool finish(CUresult result) {
    if (turn_.order) turn_.order->end_copy(turn_, result == CUDA_SUCCESS, *record(), thread_id());
    return QuickCall::finish(result, Role);
  }

 private:
  [[gnu::always_inline]] bool approve(const Side& side, support::Access access) {
    return !side.may_be_on_host() || !rules::check_cpu_access(name(), side, access, thread().world);
  }

  StreamOrder::Turn turn_;
};

}  // namespace rollcage::intercept::driver
