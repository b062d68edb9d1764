#pragma once

#include "incident/incident.hpp"
#include "intercept/driver/state.hpp"
#include "recorder/writer.hpp"
#include "rules/evidence.hpp"

namespace rollcage::intercept::driver {

using rules::Finding;
using rules::Verdict;

class Call;

inline uint64_t recorded_stream(uint64_t stream, const EntryPoint& entry, const recorder::Writer& writer) {
  if (stream > word(CU_STREAM_PER_THREAD)) return stream;
  const bool per_thread = stream == word(CU_STREAM_PER_THREAD) || (stream == 0 && entry.per_thread_stream);
  return per_thread ? recorder::per_thread_stream(writer.thread()) : recorder::kLegacyStream;
}

// What is particular to one entry point. A handler lives on the hook's stack for one call.
class Handler {
 public:
  // Before the call, once its handles have passed. May object to it.
  virtual void check(Call& /*call*/) {}
  // After the driver has succeeded: tells the tracker.
  virtual void update(Call& /*call*/) {}
  // After the driver has failed, other than in a probe: the cause, if it can be found.
  virtual Verdict explain(Call& /*call*/) { return std::nullopt; }
  // After any failure of the driver's, for calls that change something even then.
  virtual void update_after_failure(Call& /*call*/) {}
  // Whether the call hands the program results of the device's, beside those that a wait does.
  virtual bool delivers_results() const { return false; }
  // Running out of memory is a probe, unless the handler can find another cause behind it.
  virtual bool explains_out_of_memory() const { return false; }
};

// One hooked call. Every hook runs the same phases: record, check, call the driver, then update or explain.
// It has no destructor to run, so a thread that is cancelled inside the driver unwinds past it.
class Call {
 public:
  // `words` holds the arguments, and then zeros up to as many as the recorder takes.
  // A record that a QuickCall has begun is taken over.
  Call(const EntryPoint& entry, std::span<const uint64_t> words, const void* frame,
       recorder::CallRecord* begun = nullptr)
      : entry_(entry), arguments_(words.first(entry.parameters.size())), frame_(frame), record_(begun) {}

  // Whether the driver is to be called.
  bool admit(Handler& handler) noexcept;
  // Gives the call its result. From a handler's check, this stands in for the driver.
  void answer(CUresult result) {
    result_ = result;
    answered_ = true;
  }
  CUresult finish(Handler& handler) noexcept;

  const char* name() const { return entry_.name; }
  const EntryPoint& entry() const { return entry_; }
  std::span<const uint64_t> arguments() const { return arguments_; }
  uint64_t return_address() const { return static_cast<const uint64_t*>(frame_)[-1]; }
  CUresult result() const { return result_; }
  bool is_strict() const { return process_->strict; }
  bool answered() const { return answered_; }
  ThreadState& thread() const { return *thread_; }
  tracker::Tracker& tracker() const { return process_->tracker; }
  recorder::CallRecord& record() const { return *record_; }

  // As the recorder names it; 0 if the call has none.
  uint64_t stream() const { return record_->stream; }
  // For a stream that is inside a structure.
  void set_stream(uint64_t stream) {
    record_->stream = recorded_stream(stream, entry_, *writer_);
    if (const uint64_t context = thread_->context_of(Kind::stream, stream)) record_->context = context;
  }
  // That of its stream or event, else the thread's.
  uint64_t context() const { return record_->context ? record_->context : current_context(); }
  bool is_captured() const { return tracker().captures.holds(stream()); }

  tracker::Moment moment();
  tracker::Life new_life() { return tracker().begin_life(moment()); }
  // What this call ends must have been made before this serial.
  uint64_t serial_at_start() const { return serial_at_start_; }

  bool can_read(const void* pointer, uint64_t size) const {
    return thread_->arguments.can_read(pointer, size, record_->started);
  }

  // These return whether the call may go on.
  // Reports the finding, and refuses the call if the finding calls for that.
  bool object(Finding finding) { return object(std::move(finding), entry_.refusal); }
  bool object(Finding finding, CUresult code);
  bool check_handle(Kind kind, uint64_t handle, const char* parameter) {
    return thread_->is_sound(kind, handle) || check_doubtful_handle(kind, handle, parameter);
  }
  // For a structure or array that is to be read. Also false for a null one, which the driver rejects by
  // itself.
  bool check_readable(const void* pointer, uint64_t size, const char* parameter);

  // For a failure whose finding has been reported by other means.
  void mark_explained(const Finding& finding);
  // Reports a finding about a call that has failed.
  void report_failure(Finding finding, std::string_view outcome);
  // All of that but the report itself. False if the rule is suppressed.
  bool describe_failure(Finding& finding, std::string_view outcome);

 private:
  void begin();
  void check_parameters();
  [[gnu::cold]] bool check_doubtful_handle(Kind kind, uint64_t handle, const char* parameter);
  void note_handles();
  void note_success(Handler& handler);
  void record_failure();
  [[gnu::cold]] void note_failure(Handler& handler);

  const EntryPoint& entry_;
  std::span<const uint64_t> arguments_;
  const void* frame_;
  ProcessState* process_ = nullptr;
  ThreadState* thread_ = nullptr;
  recorder::Writer* writer_ = nullptr;
  recorder::CallRecord* record_;  // null if we could not begin, and only forward the call
  uint64_t serial_at_start_ = 0;
  CUresult result_ = CUDA_SUCCESS;
  bool answered_ = false;
  bool refused_ = false;
  bool has_handles_to_note_ = false;
};

}  // namespace rollcage::intercept::driver
