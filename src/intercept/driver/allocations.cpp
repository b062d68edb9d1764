#include "intercept/driver/allocations.hpp"

#include <map>

#include "intercept/driver/devices.hpp"
#include "intercept/driver/objects.hpp"
#include "rules/memory.hpp"
#include "support/locked_range.hpp"

namespace rollcage::intercept::driver {
namespace {

using tracker::Memory;

// Those of the registered blocks, by base.
class LockedRanges {
 public:
  static LockedRanges& get() { return support::forever<LockedRanges>(); }

  void add(uint64_t base, const support::LockedRange& range) {
    const std::lock_guard lock(mutex_);
    ranges_[base] = range;
  }

  support::LockedRange find(uint64_t base) {
    const std::lock_guard lock(mutex_);
    const auto found = ranges_.find(base);
    return found == ranges_.end() ? support::LockedRange() : found->second;
  }

  void remove(uint64_t base) {
    const std::lock_guard lock(mutex_);
    ranges_.erase(base);
  }

 private:
  support::ForkSafeMutex mutex_;
  std::map<uint64_t, support::LockedRange> ranges_;
};

}  // namespace

std::optional<uint64_t> find_replaced(const tracker::Block& block, uint64_t address, uint64_t size) {
  const auto replaced = LockedRanges::get().find(block.base).replaced(address, size);
  // The registration may have ended unseen.
  return replaced && !is_unknown_to_driver(*replaced) ? replaced : std::nullopt;
}

void add_pooled(ThreadState& thread, const tracker::Moment& moment, uint64_t address, uint64_t size) {
  tracker::Tracker& tracker = thread.process.tracker;
  // Only a Free ends pooled memory, and that needs no serial of its own, for which threads would contend.
  thread.remember(address,
                  tracker.device.add({{tracker.next_serial(), moment}, Memory::pooled, address, size}));
}

void Allocate::update(Call& call) {
  // A graph's memory comes and goes with each run of the graph.
  if (call.is_captured()) return call.tracker().device.forget(*address_, size_);
  if (memory_ == Memory::pooled) return add_pooled(call.thread(), call.moment(), *address_, size_);
  const uint64_t owner = memory_ == Memory::mapped ? 0 : owning_context(call);
  call.tracker().device.add({call.new_life(), memory_, *address_, size_, owner});
}

void AllocatePitched::update(Call& call) {
  size_ *= *pitch_;
  Allocate::update(call);
}

void Import::update(Call& call) {
  CUdeviceptr base = 0;
  size_t size = 0;
  if (ask(real.cuMemGetAddressRange_v2, &base, &size, *address_) != CUDA_SUCCESS) return;
  size_ = base + size - *address_;
  Allocate::update(call);
}

void Reserve::update(Call& call) {
  call.tracker().reserved.add({call.new_life(), Memory::mapped, *address_, size_});
}

void FreeReservation::update(Call& call) {
  call.tracker().reserved.end_range(address_, size_, call.moment(), call.serial_at_start());
}

void GetPointerAttributes::update(Call& call) {
  for (unsigned index = 0; index < count_; ++index) {
    if (attributes_[index] == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
      note_returned(call, Kind::pool, HandleSlot(Kind::pool, values_[index]).get());
  }
}

void Free::check(Call& call) {
  if (size_ == 1) seen_ = call.thread().sight(address_);
}

void Free::update(Call& call) {
  if (call.is_captured()) return call.tracker().device.forget(address_, size_);
  if (seen_) return tracker::Blocks::end(seen_, call.moment());
  call.tracker().device.end_range(address_, size_, call.moment(), call.serial_at_start());
  // cuMemFree takes pinned memory too.
  if (call.stream() == 0 && size_ == 1) FreePinned(reinterpret_cast<void*>(address_)).update(call);
}

Verdict Free::explain(Call& call) {
  if (call.result() != CUDA_ERROR_INVALID_VALUE || address_ == 0 || call.is_captured()) return std::nullopt;
  const bool tracked = call.tracker().device.find(address_) || call.tracker().host.find(address_);
  return tracked || is_unknown_to_driver(address_) ? rules::check_free(call.name(), address_, call.tracker())
                                                   : std::nullopt;
}

void CloseImport::update(Call& call) {
  if (is_unknown_to_driver(address_)) Free::update(call);
}

void AllocatePinned::update(Call& call) {
  const uint64_t address = word(*address_);
  const uint64_t inode = support::query_mapping(address).value_or(support::Mapping{}).inode;
  call.tracker().host.add({call.new_life(), Memory::pinned, address, size_, owning_context(call), inode});
  call.tracker().device.forget(address, size_);
}

void FreePinned::update(Call& call) {
  call.tracker().host.end_range(address_, 1, call.moment(), call.serial_at_start());
}

void Register::update(Call& call) {
  // A GPU that walks the host's page tables follows a new mapping, and a device's memory has no pages.
  const bool pins_pages =
      (flags_ & CU_MEMHOSTREGISTER_IOMEMORY) == 0 &&
      !attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, current_device());
  LockedRanges::get().add(
      address_, pins_pages && size_ > 0 ? support::LockedRange(address_, size_) : support::LockedRange());
  call.tracker().host.add({call.new_life(), Memory::registered, address_, size_, owning_context(call)});
}

void Unregister::check(Call& /*call*/) {
  LockedRanges::get().remove(address_);
}

void Unregister::update(Call& call) {
  call.tracker().host.end_range(address_, 1, call.moment(), call.serial_at_start());
}

}  // namespace rollcage::intercept::driver
