#pragma once

#include "intercept/driver/quick_query.hpp"

namespace rollcage::intercept::driver {

// The short way through a frequent call, for one in which all is known and in order. It refuses nothing: at
// the first doubt, and after any failure, a Call takes over its record and starts from the beginning.
class QuickCall {
 public:
  QuickCall(const EntryPoint& entry, const void* frame) : entry_(entry), frame_(frame) {}

  // Whether the call is over.
  [[gnu::always_inline]] bool finish(CUresult result, recorder::Role role = recorder::Role::plain) {
    --thread_->depth;
    if (result == CUDA_SUCCESS) [[likely]]
      writer_->end(*record_, role);
    return result == CUDA_SUCCESS;
  }

  // Null if none was begun.
  recorder::CallRecord* record() const { return record_; }

 protected:
  enum class Site { brief, whole };  // as in recorder::Writer

  enum class InCapture { give_up, go_on };

  [[gnu::always_inline]] bool begin(recorder::Role role, Site detail = Site::brief) {
    return begin(ThreadState::get(), role, detail, InCapture::give_up);
  }
  [[gnu::always_inline]] bool begin(ThreadState& own, recorder::Role role, Site detail, InCapture capture) {
    thread_ = &own;
    const tracker::Tracker& tracker = thread_->process.tracker;
    if (thread_->depth > 0 || tracker.forked_after_use ||
        (capture == InCapture::give_up && tracker.captures.any())) [[unlikely]]
      return false;
    writer_ = &recorder::Writer::of_this_thread();
    const uint64_t site = detail == Site::brief ? writer_->brief_site(frame_) : writer_->site(frame_);
    record_ = &writer_->begin(entry_.recorded.load(std::memory_order_relaxed), role, site);
    return true;
  }

  [[gnu::always_inline]] void record_arguments(std::initializer_list<uint64_t> arguments) {
    std::ranges::copy(arguments, record_->arguments);
  }

  [[gnu::always_inline]] bool approve_stream(CUstream stream) {
    record_->stream = recorded_stream(word(stream), entry_, *writer_);
    return thread_->is_sound(Kind::stream, word(stream));
  }

  // The same for a call that has a place in the stream's order, which is recorded under the stream's context.
  [[gnu::always_inline]] bool approve_order(CUstream stream) {
    record_->stream = recorded_stream(word(stream), entry_, *writer_);
    const bool is_default = is_special(Kind::stream, word(stream));
    const auto* live = is_default ? nullptr : thread_->find_live(Kind::stream, word(stream));
    record_->context = live && live->context ? live->context : Query::current_context();
    return is_default || live;
  }

  // The last step of an approval.
  bool enter_driver() {
    ++thread_->depth;
    return true;
  }

  [[gnu::always_inline]] bool can_write(const void* result) const {
    return result && is_plainly_writable(result, frame_);
  }

  const char* name() const { return entry_.signature.name; }
  ThreadState& thread() const { return *thread_; }
  const recorder::ThreadRecord* thread_record() const { return writer_->thread_record(); }
  uint32_t thread_id() const { return writer_->thread(); }
  tracker::Moment moment() const { return {name(), record_->site, record_->started}; }

 private:
  const EntryPoint& entry_;
  const void* frame_;
  ThreadState* thread_ = nullptr;
  recorder::Writer* writer_ = nullptr;
  recorder::CallRecord* record_ = nullptr;
};

}  // namespace rollcage::intercept::driver
