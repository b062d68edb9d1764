#include "fence/stock.hpp"

#include <algorithm>

#include "fence/pages.hpp"

namespace rollcage::fence {
namespace {

uint64_t freed_at(const Slot* slot) {
  return slot->array->freed->tick;
}

}  // namespace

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

// The latest is the likeliest to be in the processor's caches.
Slot* Stock::take_same(const Stream& stream, uint64_t size) {
  const auto found = spare_.find({stream.id, size});
  if (found == spare_.end() || found->second.empty()) return nullptr;
  Slot* slot = found->second.back();
  found->second.pop_back();
  return slot;
}

Slot* Stock::take_similar(const Stream& stream, uint64_t size, size_t kept) {
  const uint64_t bytes = formats::align_up(size, kPage);
  std::vector<Slot*>* oldest = nullptr;
  size_t seen = 0;
  for (auto next = spare_.upper_bound({stream.id, bytes - kPage});
       next != spare_.end() && next->first <= Key(stream.id, bytes) && seen <= 2 * kept;) {
    if (next->second.empty()) {
      next = spare_.erase(next);
      continue;
    }
    std::vector<Slot*>& slots = (next++)->second;
    if (slots[0]->unfinished > 0) continue;
    seen += slots.size();
    if (!oldest || freed_at(slots[0]) < freed_at(oldest->front())) oldest = &slots;
  }
  if (seen <= kept) return nullptr;
  Slot* slot = oldest->front();
  oldest->erase(oldest->begin());
  return slot;
}

uint64_t Stock::release(uint64_t bytes) {
  const auto is_idle = [](const Slot* slot) { return slot->unfinished == 0; };
  std::vector<Slot*> idle;
  for (const auto& [key, slots] : spare_) std::ranges::copy_if(slots, std::back_inserter(idle), is_idle);
  std::ranges::sort(idle, {}, freed_at);
  uint64_t released = 0;
  for (auto next = idle.begin(); next != idle.end() && released < bytes; ++next) {
    Slot& slot = **next;
    const auto alike = spare_.find({slot.stream.id, slot.array->size});
    std::erase(alike->second, &slot);
    if (alike->second.empty()) spare_.erase(alike);
    released += slot.bytes;
    destroy(slot);
  }
  return released;
}

void Stock::move_spares(const Stream& from, const Stream& to) {
  for (auto next = spare_.lower_bound({from.id, 0}); next != spare_.end() && next->first.first == from.id;) {
    const auto moved = spare_.extract(next++);
    for (Slot* slot : moved.mapped()) {
      slot->stream = to;
      add_spare(*slot);
    }
  }
}

}  // namespace rollcage::fence
