#include "fence/fence.hpp"

#include "fence/pages.hpp"

namespace rollcage::fence {

bool Fence::reserve_addresses() {
  // A limit on the process's addresses may allow fewer.
  for (uint64_t size = uint64_t{1} << 40; !has_addresses_ && size >= uint64_t{1} << 32; size /= 4) {
    CUdeviceptr base = 0;
    has_addresses_ = cuda::ask(cuda::real.cuMemAddressReserve, &base, size, kPage, 0, 0) == CUDA_SUCCESS;
    if (has_addresses_) ledger_.open(base, size);
  }
  return has_addresses_;
}

Heap* Fence::add_heap(uint64_t context, int device) {
  const auto properties = pages_of(device);
  std::unique_lock lock(mutex_);
  if (!properties || !reserve_addresses()) return nullptr;
  if (const auto added = std::ranges::find(live_heaps_, context, &Heap::context); added != live_heaps_.end())
    return *added;
  Heap* heap = live_heaps_.emplace_back(&heaps_.emplace_back(ledger_, host_, gate_, context, *properties));
  const std::vector<int> devices = devices_;
  lock.unlock();
  for (const int other : devices) heap->grant(other);
  return heap;
}

Heap* Fence::heap_of(uint64_t context) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(live_heaps_, context, &Heap::context);
  return found == live_heaps_.end() ? nullptr : *found;
}

std::vector<Heap*> Fence::heaps() const {
  const std::lock_guard lock(mutex_);
  return live_heaps_;
}

uint64_t Fence::allocate(const Request& request, Damages& damages) {
  Heap* heap = heap_of(request.stream.context);
  if (!heap) heap = add_heap(request.stream.context, request.device);
  const auto outcome = heap ? heap->allocate(request, damages) : Unguarded::unsupported;
  if (const Unguarded* reason = std::get_if<Unguarded>(&outcome)) {
    count_unguarded(*reason, request.size);
    return 0;
  }
  const std::lock_guard lock(mutex_);
  ++share_.guarded.arrays;
  share_.guarded.bytes += request.size;
  return std::get<uint64_t>(outcome);
}

void Fence::count_unguarded(Unguarded reason, uint64_t size) {
  const std::lock_guard lock(mutex_);
  Share::Count& count = share_.unguarded[static_cast<size_t>(reason)];
  ++count.arrays;
  count.bytes += size;
}

Fence::Share Fence::share() const {
  const std::lock_guard lock(mutex_);
  return share_;
}

void Fence::end_context(uint64_t context) {
  for (Heap* heap : heaps()) heap->note_ended(context);
  const std::lock_guard lock(mutex_);
  std::erase_if(live_heaps_, [](const Heap* heap) { return heap->has_ended(); });
}

void Fence::add_device(int device) {
  if (const std::lock_guard lock(mutex_); std::ranges::count(devices_, device) == 0) {
    devices_.push_back(device);
  } else {
    return;
  }
  for (Heap* heap : heaps()) heap->grant(device);
}

}  // namespace rollcage::fence
