#include "intercept/driver/state.hpp"

#include <unistd.h>

#include <algorithm>

#include "intercept/driver/fence.hpp"
#include "intercept/guard/guard.hpp"
#include "support/host_memory.hpp"
#include "support/process.hpp"

namespace rollcage::intercept::driver {
namespace {

size_t spread(uint64_t address) {
  return address * 0x9e37'79b9'7f4a'7c15 >> 40;
}

bool lies_within(uint64_t address, uint64_t size, uint64_t start, uint64_t end) {
  return address >= start && address < end && size <= end - address;
}

// Where the heap that brk() moves the end of begins; the largest address if that cannot be learned.
uint64_t heap_start() {
  const uint64_t start =
      std::strtoull(support::process_status_field(0, support::kHeapStartField).c_str(), nullptr, 10);
  return start ? start : UINT64_MAX;
}

}  // namespace

ProcessState::ProcessState() : faults_can_hide(user_settings().locate_faults && !own_dump_path().empty()) {
  pthread_atfork(nullptr, nullptr, [] { get().forked_after_use = get().initialized_by != 0; });
}

ThreadState::ThreadState() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* start = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &start, &size);
  pthread_attr_destroy(&attributes);
  stack_start_ = word(start);
  stack_end_ = stack_start_ + size;
}

const ThreadState::LiveHandle* ThreadState::find_live(Kind kind, uint64_t handle) {
  LiveHandle& known = handles_[spread(handle) % handles_.size()];
  if (known.handle != handle || known.epoch != tracker_.objects.epoch(known.kind)) {
    // The epoch is read first, so that an ending after the look-up is not missed.
    const uint64_t epoch = tracker_.objects.epoch(kind);
    const uint64_t kernel_epoch = tracker_.objects.epoch(Kind::kernel);
    const uint64_t green_epoch = tracker_.objects.epoch(Kind::green_context);
    auto object = tracker_.objects.find(handle);
    if (!object || object->ended || !serves_as(object->kind, kind)) return nullptr;
    const uint64_t its_epoch = object->kind == kind           ? epoch
                               : object->kind == Kind::kernel ? kernel_epoch
                                                              : green_epoch;
    known = {handle, its_epoch, object->kind, std::move(object->note)};
  }
  return known.kind == kind || serves_as(known.kind, kind) ? &known : nullptr;
}

bool ThreadState::is_live_device_memory(uint64_t address) {
  LiveRange& known = ranges_[spread(address) % ranges_.size()];
  const uint64_t epoch = tracker_.device.epoch();
  if (address - known.base < known.size && known.epoch == epoch) return true;
  const auto block = tracker_.device.find(address);
  if (!block || block->ended) return false;
  known = {block->base, block->size, epoch};
  return true;
}

bool ThreadState::can_read(const void* pointer, uint64_t size, uint64_t now) {
  static const uint64_t kHeapStart = heap_start();
  const uint64_t address = word(pointer);
  // Only the part in use: the rest of the first thread's stack is not mapped yet. A coroutine is on another.
  const uint64_t here = word(__builtin_frame_address(0));
  return (here >= stack_start_ && lies_within(address, size, here, stack_end_)) ||
         lies_within(address, size, kHeapStart, word(sbrk(0))) || can_read_mapped(address, size, now);
}

bool ThreadState::can_read_mapped(uint64_t address, uint64_t size, uint64_t now) {
  constexpr uint64_t kAboutAMillisecond = 2'500'000;  // ticks
  auto known = std::ranges::find_if(mappings_, [&](const SoundMapping& sound) {
    return lies_within(address, size, sound.mapping.start, sound.mapping.end);
  });
  if (known != mappings_.end() &&
      (known->checked == now || (known->times >= kTrustAfter && now - known->checked < kAboutAMillisecond))) {
    return true;
  }
  // Where the kernel cannot name the mapping, the page stands in for it.
  auto mapping = support::query_mapping(address);
  if (!mapping || !lies_within(address, size, mapping->start, mapping->end) || !mapping->readable) {
    if (!support::readable(reinterpret_cast<const void*>(address), size)) {
      if (known != mappings_.end()) *known = {};
      return false;
    }
    const uint64_t page = address & ~(support::kPageSize - 1);
    mapping = support::Mapping{page, page + support::kPageSize};
  }
  if (known == mappings_.end()) *(known = mappings_.begin() + next_mapping_++ % mappings_.size()) = {};
  *known = {*mapping, std::min(known->times + 1, kTrustAfter), now};
  return true;
}

uint64_t current_context() {
  CUcontext context = nullptr;
  real.cuCtxGetCurrent(&context);
  return word(context);
}

}  // namespace rollcage::intercept::driver
