#include "fence/stock.hpp"

#include <algorithm>

#include "fence/pages.hpp"

namespace rollcage::fence {

Slot* Stock::make(uint64_t bytes) {
  CUmemGenericAllocationHandle physical = 0;
  if (cuda::real.cuMemCreate(&physical, bytes, &properties_, 0) != CUDA_SUCCESS) return nullptr;
  Slot& slot = slots_[physical];
  slot.bytes = bytes;
  slot.physical = physical;
  slot.heap = &heap_;
  if (ledger_.place(slot)) {
    if (map_pages(slot.start, bytes, physical, devices_) == CUDA_SUCCESS) {
      bytes_ += bytes;
      return &slot;
    }
    ledger_.remove(slot);
  }
  cuda::real.cuMemRelease(physical);
  slots_.erase(physical);
  return nullptr;
}

void Stock::destroy(Slot& slot) {
  const uint64_t physical = slot.physical;
  cuda::real.cuMemUnmap(slot.start, slot.bytes);
  cuda::real.cuMemRelease(physical);
  ledger_.remove(slot);
  bytes_ -= slot.bytes;
  slots_.erase(physical);
}

void Stock::grant(int device) {
  if (std::ranges::count(devices_, device) > 0 || !can_reach(device, properties_.location.id)) return;
  devices_.push_back(device);
  for (const auto& [physical, slot] : slots_) grant_pages(slot.start, slot.bytes, {&device, 1});
}

Slot* Stock::take_same(const Stream& stream, uint64_t size) {
  const auto found = spare_.lower_bound({stream.id, size});
  return found != spare_.end() && found->first == Key(stream.id, size) ? spare_.extract(found).mapped()
                                                                       : nullptr;
}

Slot* Stock::take_similar(const Stream& stream, uint64_t size, size_t kept) {
  const uint64_t bytes = formats::align_up(size, kPage);
  auto oldest = spare_.end();
  size_t seen = 0;
  for (auto next = spare_.upper_bound({stream.id, bytes - kPage});
       next != spare_.end() && next->first <= Key(stream.id, bytes) && seen <= 2 * kept; ++next) {
    if (next->second->unfinished > 0) continue;
    if (seen++ == 0 || next->second->array->freed->tick < oldest->second->array->freed->tick) oldest = next;
  }
  return seen > kept ? spare_.extract(oldest).mapped() : nullptr;
}

uint64_t Stock::release(uint64_t bytes) {
  std::vector<decltype(spare_)::iterator> idle;
  for (auto next = spare_.begin(); next != spare_.end(); ++next) {
    if (next->second->unfinished == 0) idle.push_back(next);
  }
  std::ranges::sort(idle, {}, [](const auto& entry) { return entry->second->array->freed->tick; });
  uint64_t released = 0;
  for (auto next = idle.begin(); next != idle.end() && released < bytes; ++next) {
    Slot& slot = *spare_.extract(*next).mapped();
    released += slot.bytes;
    destroy(slot);
  }
  return released;
}

void Stock::move_spares(const Stream& from, const Stream& to) {
  for (auto next = spare_.lower_bound({from.id, 0}); next != spare_.end() && next->first.first == from.id;) {
    Slot& slot = *spare_.extract(next++).mapped();
    slot.stream = to;
    add_spare(slot);
  }
}

}  // namespace rollcage::fence
