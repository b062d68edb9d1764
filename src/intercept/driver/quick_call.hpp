#pragma once

#include "intercept/driver/call.hpp"

namespace rollcage::intercept::driver {

// Whether a handle needs no closer look.
inline bool is_plainly_sound(Kind kind, uint64_t handle) noexcept try {
  if (Call::is_special(kind, handle)) return true;
  ThreadState& thread = ThreadState::get();
  return !thread.process.forked_after_use && thread.find_live(kind, handle);
} catch (const std::exception&) {
  return false;
}

// The short way through a frequent call, for one in which all is known and in order. It refuses nothing: at
// the first doubt, and after any failure, a Call takes over its record and starts from the beginning.
class QuickCall {
 public:
  QuickCall(const EntryPoint& entry, const void* frame) : entry_(entry), frame_(frame) {}

  // Whether the call is over.
  [[gnu::always_inline]] bool finish(CUresult result) {
    --thread_->depth;
    if (result == CUDA_SUCCESS) record_->in_flight = 0;
    return result == CUDA_SUCCESS;
  }

  // Null if none was begun.
  recorder::CallRecord* record() const { return record_; }

 protected:
  [[gnu::always_inline]] bool begin(recorder::Role role) {
    thread_ = &ThreadState::get();
    const ProcessState& process = thread_->process;
    if (thread_->depth > 0 || process.forked_after_use || process.tracker.captures.any()) return false;
    writer_ = &recorder::Writer::of_this_thread();
    record_ =
        &writer_->begin(entry_.recorded.load(std::memory_order_relaxed), role, writer_->brief_site(frame_));
    return true;
  }

  [[gnu::always_inline]] bool approve_stream(CUstream stream) {
    record_->stream = recorded_stream(word(stream), entry_, *writer_);
    return stream <= CU_STREAM_PER_THREAD || thread_->find_live(Kind::stream, word(stream));
  }

  // The last step of an approval.
  bool enter_driver() {
    ++thread_->depth;
    return true;
  }

  ThreadState& thread() const { return *thread_; }
  tracker::Moment moment() const { return {entry_.name, record_->site, record_->started}; }

 private:
  const EntryPoint& entry_;
  const void* frame_;
  ThreadState* thread_ = nullptr;
  recorder::Writer* writer_ = nullptr;
  recorder::CallRecord* record_ = nullptr;
};

}  // namespace rollcage::intercept::driver
