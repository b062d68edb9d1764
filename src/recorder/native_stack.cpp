#include "recorder/native_stack.hpp"

#include "recorder/unwinding.hpp"
#include "support/spread.hpp"

namespace rollcage::recorder {

inline bool NativeStacks::Known::is_current() const {
  // Innermost first: each match shows that the frame holding the next place exists.
#pragma GCC unroll 24
  for (uint32_t index = 0; index < kDepth; ++index) {
    if (index % kStride == 0 && index >= depth) break;
    if (stack_word(frame + places[index]) != addresses[index]) return false;
  }
  return true;
}

NativeStacks::Known NativeStacks::unwind(const char* frame) {
  const std::vector<Caller> callers = callers_of(frame, kDepth);
  Known stack{frame, intern_native_stack(records_of(places_of(callers)))};
  for (const Caller& caller : callers) {
    stack.places[stack.depth] = caller.place;
    stack.addresses[stack.depth++] = caller.address;
  }
  // Filled up with a place that has to match anyway.
  for (size_t index = stack.depth; index < kDepth; ++index) {
    stack.places[index] = -static_cast<int32_t>(sizeof(uint64_t));
    stack.addresses[index] = stack_word(frame + stack.places[index]);
  }
  return stack;
}

Ref NativeStacks::learn(std::vector<Known>& bucket, const char* frame) {
  if (bucket.size() == kStacksInBucket) bucket.pop_back();
  return bucket.insert(bucket.begin(), unwind(frame))->ref;
}

[[gnu::hot]] Ref NativeStacks::capture(const void* frame) {
  const auto* top = static_cast<const char*>(frame);
  const uint64_t key = reinterpret_cast<uint64_t>(top) ^ stack_word(top - sizeof key) << 16;
  std::vector<Known>& bucket = buckets_[support::spread(key, kBuckets)];
  for (const Known& known : bucket) {
    if (known.frame == top && known.is_current()) return known.ref;
  }
  return learn(bucket, top);
}

}  // namespace rollcage::recorder
