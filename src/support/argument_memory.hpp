#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "support/host_memory.hpp"

// glibc's note of where its heap ends, which sbrk(0) returns.
extern "C" void* __curbrk;

namespace rollcage::support {

// Tells whether a call's small arguments can be read, and its results written, where a system call each would
// cost more than a launch may. The part of its thread's stack that is in use, and the heap, always can.
// Another mapping is looked up at every call until it has been found sound kTrustAfter times running, and
// from then on once a millisecond.
class ArgumentMemory {
 public:
  struct Span {
    uint64_t start = 0;
    uint64_t end = 0;

    bool holds(uint64_t address, uint64_t size) const {
      return __builtin_expect(address >= start, 1) && __builtin_expect(address < end, 1) &&
             __builtin_expect(size <= end - address, 1);
    }
  };

  ArgumentMemory();

  // Readable memory that holds the range, and often the call's next argument too. Empty if there is none.
  [[gnu::always_inline]] Span around(uint64_t address, uint64_t size, uint64_t now,
                                     Access access = Access::read) {
    const Span plain = stack_or_heap_around(address, size);
    if (plain.end != 0) [[likely]]
      return plain;
    return mapping_around(address, size, now, access);
  }

  [[gnu::always_inline]] Span stack_or_heap_around(uint64_t address, uint64_t size) const {
    const Span stack = used_stack();
    if (stack.holds(address, size)) [[likely]]
      return stack;
    const Span heap = this->heap();
    return heap.holds(address, size) ? heap : Span{};
  }

  // The rest of the first thread's stack is not mapped yet, and a coroutine is on another.
  [[gnu::always_inline]] Span used_stack() const {
    const auto here = reinterpret_cast<uint64_t>(__builtin_dwarf_cfa());
    return {here, here >= stack_.start ? stack_.end : 0};
  }
  [[gnu::always_inline]] Span heap() const {
    return {heap_start_, reinterpret_cast<uint64_t>(__atomic_load_n(&__curbrk, __ATOMIC_RELAXED))};
  }

  [[gnu::always_inline]] bool can_read(const void* pointer, uint64_t size, uint64_t now) {
    return around(reinterpret_cast<uint64_t>(pointer), size, now).end != 0;
  }

  [[gnu::always_inline]] bool can_write(const void* pointer, uint64_t size, uint64_t now) {
    return around(reinterpret_cast<uint64_t>(pointer), size, now, Access::write).end != 0;
  }

 private:
  static constexpr uint32_t kTrustAfter = 4096;

  struct SoundMapping {
    Span span;
    uint32_t times = 0;
    uint64_t checked = 0;
    bool writable = false;  // as far as is known
  };

  [[gnu::noinline]] Span mapping_around(uint64_t address, uint64_t size, uint64_t now, Access access);

  std::array<SoundMapping, 8> mappings_;
  size_t next_mapping_ = 0;
  Span stack_;
  uint64_t heap_start_;
};

}  // namespace rollcage::support
