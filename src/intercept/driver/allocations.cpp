#include "intercept/driver/allocations.hpp"

#include "intercept/driver/objects.hpp"
#include "intercept/failures/out_of_memory.hpp"
#include "rules/memory.hpp"
#include "rules/pointers.hpp"

namespace rollcage::intercept::driver {
namespace {

using tracker::Memory;

int device_at(const CUmemLocation& location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : tracker::kNoDevice;
}

}  // namespace

void add_pooled(ThreadState& thread, const tracker::Moment& moment, uint64_t address, uint64_t size,
                uint64_t stream, uint64_t pool) {
  int device = pool ? thread.device_of(Kind::pool, pool) : tracker::kNoDevice;
  if (device == tracker::kNoDevice) {
    device = recorder::is_default_stream(stream) ? thread.device_of(Kind::context, Query::current_context())
                                                 : thread.device_of(Kind::stream, stream);
  }
  tracker::Tracker& tracker = thread.process.tracker;
  // Only a Free ends pooled memory, and that needs no serial of its own, for which threads would contend.
  tracker.device.add_pooled(tracker.next_serial(), moment, address, size, device,
                            thread.known_block(address));
  failures::note_allocation(tracker, moment, size);
}

void Allocate::update(Call& call) {
  const Owner owner = current_owner(call);
  call.tracker().device.add({call.new_life(), memory_, *address_, size_, owner.context, 0, owner.device});
  failures::note_allocation(call.tracker(), call.moment(), size_);
}

void AllocatePooled::update(Call& call) {
  // A graph's memory comes and goes with each run of the graph.
  if (call.is_captured()) return call.tracker().give_to_graph(*address_, size_);
  add_pooled(call.thread(), call.moment(), *address_, size_, call.stream(), pool_);
}

void CreatePool::update(Call& call) {
  tracker::Object pool{call.new_life(), Kind::pool, word(*pool_)};
  pool.device = device_at(properties_->location);
  if (properties_->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
      properties_->handleTypes == CU_MEM_HANDLE_TYPE_NONE && properties_->maxSize == 0 &&
      properties_->usage == 0)
    pool.note = std::make_shared<PlainPool>();
  call.tracker().objects.add(std::move(pool));
}

void CreatePhysical::update(Call& call) {
  tracker::Object memory{call.new_life(), Kind::physical_memory, *handle_};
  memory.note = std::make_shared<tracker::PhysicalMemory>(size_);
  memory.device = device_at(properties_->location);
  call.tracker().objects.add(std::move(memory));
}

void retain_physical(Call& call, uint64_t handle) {
  const auto memory = call.thread().note_of<tracker::PhysicalMemory>(Kind::physical_memory, handle);
  // With no reference before, it is another that has just been given the address.
  if (memory && ++memory->references == 1) call.add_unowned(Kind::physical_memory, handle);
}

void PhysicalReference::drop(Call& call) const {
  if (memory_ && --memory_->references == 0)
    call.tracker().end(Kind::physical_memory, handle_, call.moment(), call.serial_at_start());
}

void GetPhysical::update(Call& call) {
  retain_physical(call, *handle_);
  call.note_returned(Kind::physical_memory, *handle_);
}

void Map::update(Call& call) {
  retain_physical(call, handle_);
  call.tracker().device.add({call.new_life(), Memory::mapped, address_, size_, 0, handle_,
                             call.thread().device_of(Kind::physical_memory, handle_)});
  failures::note_allocation(call.tracker(), call.moment(), size_);
}

void Unmap::record(Call& call) {
  for (const tracker::Block& block : call.tracker().device.live_in(address_, size_))
    mapped_.emplace_back(call, block.backing);
}

void Unmap::update(Call& call) {
  call.tracker().device.end_range(address_, size_, call.moment(), call.serial_at_start());
  for (const PhysicalReference& reference : mapped_) reference.drop(call);
}

void ExportRange::check(Check& check) const {
  rules::check_export(check, address_);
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
  call.tracker().reserved.add({call.new_life(), Memory::reserved, *address_, size_});
}

void FreeReservation::update(Call& call) {
  call.tracker().reserved.end_range(address_, size_, call.moment(), call.serial_at_start());
}

void GetAnswers::check(Check& check) const {
  if (values_.empty() || !check.can_read(values_.data(), values_.size_bytes())) return;
  for (const void* value : values_) {
    if (!rules::check_writable(check, value, 1, "data")) return;
  }
}

void GetPointerAttributes::update(Call& call) {
  for (size_t index = 0; index < values_.size(); ++index) {
    if (attributes_[index] == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
      call.note_returned(Kind::pool, HandleSlot(Kind::pool, values_[index]).get());
  }
}

void Free::record(Call& call) {
  seen_ = call.thread().find_live(address_);
}

void Free::update(Call& call) {
  if (call.is_captured()) return call.tracker().device.forget(address_, 1);
  if (seen_) return call.tracker().device.end(seen_, call.moment());
  call.tracker().device.end_range(address_, 1, call.moment(), call.serial_at_start());
  // cuMemFree takes pinned memory too.
  if (call.stream() == 0) FreePinned(reinterpret_cast<void*>(address_)).update(call);
}

Verdict Free::explain(const CallFacts& call, const World& world) const {
  return rules::explain_free(call, world, address_);
}

void CloseImport::update(Call& call) {
  if (Query::is_unknown_address(address_)) Free::update(call);
}

void AllocatePinned::update(Call& call) {
  const uint64_t address = word(*address_);
  const uint64_t inode = support::query_mapping(address).value_or(support::Mapping{}).inode;
  call.tracker().host.add(
      {call.new_life(), Memory::pinned, address, size_, current_owner(call).context, inode});
  call.tracker().device.forget(address, size_);
}

void FreePinned::update(Call& call) {
  call.tracker().host.end_range(address_, 1, call.moment(), call.serial_at_start());
}

void Register::update(Call& call) {
  // A GPU that walks the host's page tables follows a new mapping, and a device's memory has no pages.
  const bool pins_pages =
      (flags_ & CU_MEMHOSTREGISTER_IOMEMORY) == 0 &&
      !Query::device_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
                               Query::current_device());
  call.tracker().locked.add(
      address_, pins_pages && size_ > 0 ? support::LockedRange(address_, size_) : support::LockedRange());
  call.tracker().host.add(
      {call.new_life(), Memory::registered, address_, size_, current_owner(call).context});
}

std::optional<CUresult> Unregister::forward(Call& call) {
  call.tracker().locked.remove(address_);
  return std::nullopt;
}

void Unregister::update(Call& call) {
  call.tracker().host.end_range(address_, 1, call.moment(), call.serial_at_start());
}

}  // namespace rollcage::intercept::driver
