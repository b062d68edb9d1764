#pragma once

#include "intercept/driver/launches.hpp"

namespace rollcage::intercept::driver {

// The short way through a launch, for one in which all is known and in order. It only records and approves:
// at the first doubt, and after any failure, a Call takes over its record and starts from the beginning.
class QuickLaunch {
 public:
  QuickLaunch(const EntryPoint& entry, const void* frame) : entry_(entry), frame_(frame) {}

  // Whether the driver may be called with no more checks.
  [[gnu::always_inline]] bool admit(CUstream stream, CUfunction function, const rules::LaunchShape& shape,
                                    void** array, void** extra) noexcept try {
    return !extra && begin() && approve(stream, function, shape, array);
  } catch (const std::exception&) {
    return false;
  }

  [[gnu::always_inline]] bool admit(const CUlaunchConfig* config, CUfunction function, void** array,
                                    void** extra) noexcept try {
    if (extra || !begin() || !can_read(config, sizeof *config)) return false;
    rules::LaunchShape shape = shape_of(*config);
    if (config->numAttrs > 0 && !can_read(config->attrs, config->numAttrs * sizeof *config->attrs))
      return false;
    for (const CUlaunchAttribute& option : std::span(config->attrs, config->numAttrs)) {
      if (read_option(option, shape)) return false;
    }
    return approve(config->hStream, function, shape, array);
  } catch (const std::exception&) {
    return false;
  }

  // Whether the call is over.
  [[gnu::always_inline]] bool finish(CUresult result) {
    --thread_->depth;
    if (result == CUDA_SUCCESS) record_->in_flight = 0;
    return result == CUDA_SUCCESS;
  }

  // Null if none was begun.
  recorder::CallRecord* record() const { return record_; }

 private:
  [[gnu::always_inline]] bool begin() {
    thread_ = &ThreadState::get();
    const ProcessState& process = thread_->process;
    if (thread_->depth > 0 || process.forked_after_use || process.tracker.captures.any()) return false;
    writer_ = &recorder::Writer::of_this_thread();
    record_ = &writer_->begin(entry_.recorded.load(std::memory_order_relaxed), recorder::Role::launch,
                              writer_->site(frame_));
    return true;
  }

  [[gnu::always_inline]] bool can_read(const void* pointer, uint64_t size) {
    return thread_->arguments.around(word(pointer), size, record_->started).end != 0;
  }

  [[gnu::always_inline]] bool approve(CUstream stream, CUfunction function, const rules::LaunchShape& shape,
                                      void** array) {
    record_shape(shape, record_->launch);
    record_->stream = recorded_stream(word(stream), entry_, *writer_);
    if (stream > CU_STREAM_PER_THREAD && !thread_->find_live(Kind::stream, word(stream))) return false;
    const auto* live = thread_->find_live(Kind::function, word(function));
    const auto* facts = live ? static_cast<const KernelFacts*>(live->note.get()) : nullptr;
    if (!facts || !facts->is_prepared() || facts->recorded_name() == 0) return false;
    record_->kernel = facts->recorded_name();
    if (!facts->layout().parameters.empty() && !approve_arguments(*thread_, *facts, array, *record_))
      return false;
    record_->context = current_context();
    ++thread_->depth;
    return true;
  }

  // On its own, so that its loop has the registers.
  static bool approve_arguments(ThreadState& thread, const KernelFacts& facts, void* const* array,
                                recorder::CallRecord& record);

  const EntryPoint& entry_;
  const void* frame_;
  ThreadState* thread_ = nullptr;
  recorder::Writer* writer_ = nullptr;
  recorder::CallRecord* record_ = nullptr;
};

}  // namespace rollcage::intercept::driver
