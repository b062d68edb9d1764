#include "intercept/driver/state.hpp"

#include <unistd.h>

#include <algorithm>

#include "intercept/driver/fence.hpp"
#include "intercept/guard/guard.hpp"
#include "support/host_memory.hpp"
#include "support/process.hpp"

namespace rollcage::intercept::driver {
namespace {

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

ProcessState::ProcessState() : strict(user_settings().strict), faults_can_hide(!own_dump_path().empty()) {
  pthread_atfork(nullptr, nullptr, [] { get().forked_after_use = get().initialized_by != 0; });
}

ThreadState::ThreadState() {
  static const uint64_t kHeapStart = heap_start();
  heap_start_ = kHeapStart;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* start = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &start, &size);
  pthread_attr_destroy(&attributes);
  stack_start_ = word(start);
  stack_end_ = stack_start_ + size;
}

const ThreadState::LiveHandle* ThreadState::look_up(Kind kind, uint64_t handle, LiveHandle& known) {
  // The epochs are read first, so that an ending after the look-up is not missed.
  const Kind stand_in = kind == Kind::function ? Kind::kernel : Kind::green_context;
  const uint64_t epoch = tracker_.objects.epoch(kind);
  const uint64_t stand_in_epoch = tracker_.objects.epoch(stand_in);
  auto object = tracker_.objects.find(handle);
  if (!object || object->ended || !serves_as(object->kind, kind)) return nullptr;
  known = {handle, object->kind == kind ? epoch : stand_in_epoch, object->kind, std::move(object->note)};
  return &known;
}

bool ThreadState::look_up(uint64_t address, LiveRange& known) {
  const uint64_t epoch = tracker_.device.epoch();
  const auto block = tracker_.device.find(address);
  if (!block || block->ended) return false;
  known = {block->base, block->size, epoch};
  return true;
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
