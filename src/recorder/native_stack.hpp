#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "recorder/layout.hpp"

namespace rollcage::recorder {

// Names one thread's native call stacks, fast enough to do so at every call.
//
// Unwinding takes microseconds, so each stack is unwound once, and we keep where its return addresses lay.
// When the stack pointer is there again and those places hold the same addresses, it is the same stack.
class NativeStacks {
 public:
  // `frame` is __builtin_dwarf_cfa() of the function whose callers are wanted.
  Ref capture(const void* frame);

 private:
  static constexpr size_t kDepth = 24;
  static constexpr size_t kStride = 4;  // frames that are compared between looks at the depth
  static constexpr size_t kBuckets = 512;
  static constexpr size_t kStacksInBucket = 48;  // a framework has many operations of one depth

  struct Known {
    const char* frame = nullptr;
    Ref ref = 0;
    uint32_t depth = 0;
    std::array<int32_t, kDepth> places{};  // from `frame`
    std::array<uint64_t, kDepth> addresses{};

    bool is_current() const;
  };

  static Known unwind(const char* frame);
  [[gnu::noinline]] static Ref learn(std::vector<Known>& bucket, const char* frame);

  std::array<std::vector<Known>, kBuckets> buckets_;
};

}  // namespace rollcage::recorder
