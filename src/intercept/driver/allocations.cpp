#include "intercept/driver/allocations.hpp"

#include <map>

#include "intercept/driver/devices.hpp"
#include "intercept/driver/objects.hpp"
#include "rules/memory.hpp"
#include "support/mapping_mark.hpp"

namespace rollcage::intercept::driver {
namespace {

using tracker::Memory;

// The mark on each registered block, by its base.
class Marks {
 public:
  static Marks& get() { return support::forever<Marks>(); }

  void add(uint64_t base, const support::MappingMark& mark) {
    const std::lock_guard lock(mutex_);
    marks_[base] = mark;
  }

  support::MappingMark find(uint64_t base) {
    const std::lock_guard lock(mutex_);
    const auto found = marks_.find(base);
    return found == marks_.end() ? support::MappingMark() : found->second;
  }

  void remove(uint64_t base) {
    const std::lock_guard lock(mutex_);
    if (const auto node = marks_.extract(base)) node.mapped().remove();
  }

 private:
  support::ForkSafeMutex mutex_;
  std::map<uint64_t, support::MappingMark> marks_;
};

// Memory ends with the same context as an event would.
uint64_t owner_of_memory(Call& call) {
  return owning_context(call, Kind::event);
}

}  // namespace

std::optional<uint64_t> find_replaced(const tracker::Block& block, uint64_t address, uint64_t size) {
  return Marks::get().find(block.base).replaced(address, size);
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
  const uint64_t owner = memory_ == Memory::mapped ? 0 : owner_of_memory(call);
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
  call.tracker().host.add({call.new_life(), Memory::pinned, address, size_, owner_of_memory(call), inode});
  call.tracker().device.forget(address, size_);
}

void FreePinned::update(Call& call) {
  call.tracker().host.end_range(address_, 1, call.moment(), call.serial_at_start());
}

void Register::update(Call& call) {
  Marks::get().remove(address_);  // left by a registration that ended with its context
  // A GPU that walks the host's page tables follows a new mapping, and a device's memory has no pages.
  const bool pins_pages =
      (flags_ & CU_MEMHOSTREGISTER_IOMEMORY) == 0 &&
      !attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, current_device());
  if (pins_pages && size_ > 0) Marks::get().add(address_, support::MappingMark(address_, size_));
  call.tracker().host.add({call.new_life(), Memory::registered, address_, size_, owner_of_memory(call)});
}

void Unregister::check(Call& /*call*/) {
  Marks::get().remove(address_);
}

void Unregister::update(Call& call) {
  call.tracker().host.end_range(address_, 1, call.moment(), call.serial_at_start());
}

}  // namespace rollcage::intercept::driver
