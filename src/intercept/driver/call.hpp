#pragma once

#include "intercept/driver/state.hpp"
#include "intercept/failures/failed_call.hpp"
#include "recorder/writer.hpp"

namespace rollcage::intercept::driver {

using rules::CallFacts;
using rules::Check;
using rules::Finding;
using rules::Verdict;
using rules::World;

class Call;

// Our own failure, such as running out of memory, must not become the program's.
[[gnu::cold]] void note_own_failure(const std::exception& error);

inline uint64_t recorded_stream(uint64_t stream, const EntryPoint& entry, const recorder::Writer& writer) {
  if (stream > word(CU_STREAM_PER_THREAD)) return stream;
  if (stream == word(CU_STREAM_PER_THREAD) || (entry.per_thread_stream && stream == 0)) [[unlikely]]
    return recorder::per_thread_stream(writer.thread());
  return recorder::kLegacyStream;
}

// What is particular to one entry point, phase by phase. A handler lives on the hook's stack for one call.
// The first three phases are left out for a call that is made inside another, or after a fork.
class Handler {
 public:
  // Decodes the arguments, for itself and for the recorder. They may be bad, and its handles dead.
  virtual void record(Call& /*call*/) {}
  // Asks the rules, once the handles among the parameters have passed.
  virtual void check(Check& /*check*/) const {}
  // For a call that has passed. With a result, it has stood in for the driver.
  virtual std::optional<CUresult> forward(Call& /*call*/) { return std::nullopt; }
  // After the driver has succeeded: tells the tracker.
  virtual void update(Call& /*call*/) {}
  // After the driver has failed, other than in a probe: asks the rules for the cause.
  virtual Verdict explain(const CallFacts& /*call*/, const World& /*world*/) const { return std::nullopt; }

  // After any failure of the driver's, for calls that change something even then.
  virtual void update_after_failure(Call& /*call*/) {}
  // What it asks of a device's memory, or 0 if it does not say. Nothing for a call that takes the host's.
  virtual std::optional<uint64_t> wanted_bytes() const { return 0; }
  // After a success: whether the program now has results of the device's, though the call is no wait.
  virtual bool delivered_results(const World& /*world*/) const { return false; }
};

// One hooked call. Every hook runs the same phases: record, check, forward, then update or explain.
// It has no destructor to run, so a thread that is cancelled inside the driver unwinds past it.
class Call {
 public:
  // `words` holds the arguments, and then zeros up to as many as the recorder takes.
  // A record that a QuickCall has begun is taken over.
  Call(const EntryPoint& entry, std::span<const uint64_t> words, const void* frame,
       recorder::CallRecord* begun = nullptr)
      : entry_(entry),
        arguments_(words.first(entry.signature.parameters.size())),
        frame_(frame),
        record_(begun) {}

  // For the hook. It has the driver called if admit() says so, or gives the result that a QuickCall had.
  bool admit(Handler& handler) noexcept;
  template <class Driver>
  void forward(Driver driver) {
    const bool ordered = record_ && is_ordered(entry_.role);
    do {
      if (ordered) begin_turn();
      result_ = driver();
      if (ordered) end_turn();
    } while (makes_room(result_));
  }
  // Whether a call that has had this result is worth another try, since --guard-memory has given memory back.
  bool makes_room(CUresult result) { return result == CUDA_ERROR_OUT_OF_MEMORY && reclaim(); }
  void set_result(CUresult result) { result_ = result; }
  CUresult finish(Handler& handler) noexcept;

  const char* name() const { return entry_.signature.name; }
  const EntryPoint& entry() const { return entry_; }
  std::span<const uint64_t> arguments() const { return arguments_; }
  uint64_t return_address() const { return static_cast<const uint64_t*>(frame_)[-1]; }
  CUresult result() const { return result_; }
  CallFacts facts() const;
  uint32_t thread_id() const { return writer_->thread(); }
  ThreadState& thread() const { return *thread_; }
  tracker::Tracker& tracker() const { return process_->tracker; }
  // Null without --guard-memory, inside another call, and after a fork.
  GuardedMemory* guarded() const {
    return process_->guarded && thread_->depth == 1 && !tracker().forked_after_use ? process_->guarded
                                                                                   : nullptr;
  }
  recorder::CallRecord& record() const { return *record_; }

  // As the recorder names it; 0 if the call has none.
  uint64_t stream() const { return record_->stream; }
  // As the driver does.
  uint64_t drivers_stream() const {
    const bool per_thread = stream() != recorder::kLegacyStream && recorder::is_default_stream(stream());
    return per_thread ? word(CU_STREAM_PER_THREAD) : stream();
  }
  // For a stream that is inside a structure.
  void set_stream(uint64_t stream) {
    record_->stream = recorded_stream(stream, entry_, *writer_);
    if (const uint64_t context = thread_->context_of(Kind::stream, stream)) record_->context = context;
  }
  // That of its stream or event, else the thread's.
  uint64_t context() const { return record_->context ? record_->context : Query::current_context(); }
  bool is_captured() const { return tracker().captures.any() && thread_->capture_of(stream()); }

  // What a launch runs, for its stream's lane.
  void set_kernel(uint64_t handle) { code_ = handle; }
  void set_graph(uint64_t handle, const tracker::Executable* executable);

  tracker::Moment moment();
  tracker::Life new_life() { return tracker().begin_life(moment()); }
  // What this call ends must have been made before this serial.
  uint64_t serial_at_start() const { return serial_at_start_; }

  bool can_read(const void* pointer, uint64_t size) const {
    return pointer && thread_->arguments.can_read(pointer, size, record_->started);
  }

  // The driver has returned a handle, which is therefore alive, though the call did not make it.
  void note_returned(Kind kind, uint64_t handle);
  void add_unowned(Kind kind, uint64_t handle, uint64_t parent = 0);
  // For a forward() that has failed, and has reported why.
  void mark_explained(const Finding& finding, CUresult result);

 private:
  failures::FailedCall failed();

  static constexpr bool is_ordered(recorder::Role role) {
    return role == recorder::Role::work || role == recorder::Role::launch || role == recorder::Role::mark;
  }

  bool may_copy() const { return entry_.role == recorder::Role::work && !record_->event; }

  void begin();
  void begin_turn() noexcept;
  void end_turn() noexcept;
  void check(const Handler& handler);
  [[gnu::cold]] void act_on(Check& verdict);
  void update(Handler& handler);
  void explain(const Handler& handler);
  [[gnu::cold]] void note_failure(Handler& handler);
  void record_failure();
  [[gnu::cold]] bool reclaim();
  void note_shortage(const Handler& handler);

  void note_handles();
  void note_accepted(Kind kind, uint64_t handle);

  // The observers, which every call passes whatever its handler.
  void observe_capture();
  void observe_client();
  void observe_hidden_fault(const Handler& handler);

  const EntryPoint& entry_;
  std::span<const uint64_t> arguments_;
  const void* frame_;
  ProcessState* process_ = nullptr;
  ThreadState* thread_ = nullptr;
  recorder::Writer* writer_ = nullptr;
  recorder::CallRecord* record_;  // null if we could not begin, and only forward the call
  uint64_t serial_at_start_ = 0;
  StreamOrder::Turn turn_;
  uint64_t code_ = 0;
  std::optional<StreamOrder::Graph> graph_;
  CUresult result_ = CUDA_SUCCESS;
  bool answered_ = false;
  bool explained_ = false;
  bool has_handles_to_note_ = false;
  bool has_reclaimed_ = false;
};

}  // namespace rollcage::intercept::driver
