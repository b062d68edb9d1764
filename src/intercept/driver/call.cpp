#include "intercept/driver/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "intercept/driver/callers.hpp"
#include "intercept/driver/captures.hpp"
#include "intercept/driver/causes.hpp"
#include "intercept/driver/failures.hpp"
#include "intercept/driver/fence.hpp"
#include "intercept/driver/objects.hpp"
#include "intercept/guard/guard.hpp"
#include "recorder/store.hpp"
#include "rules/handles.hpp"
#include "rules/memory.hpp"
#include "support/file.hpp"

namespace rollcage::intercept::driver {
namespace {

using recorder::Role;
using Use = Parameter::Use;

// Only the public API makes these. cudart and the like reach the other kinds through private tables.
bool is_always_seen(Kind kind) {
  return kind == Kind::stream || kind == Kind::event || kind == Kind::graph_exec || kind == Kind::link;
}

bool is_code(Kind kind) {
  return kind == Kind::module || kind == Kind::library || kind == Kind::function || kind == Kind::kernel;
}

// What the driver returns when it does notice.
CUresult code_for_bad(Kind kind, const tracker::Object* ended) {
  switch (kind) {
    case Kind::context:
    case Kind::green_context: return ended ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_ERROR_INVALID_CONTEXT;
    case Kind::stream:
    case Kind::event:
      return ended && ended->ended_with_owner ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_ERROR_INVALID_HANDLE;
    case Kind::graph:
    case Kind::graph_exec:
    case Kind::pool: return CUDA_ERROR_INVALID_VALUE;
    default: return CUDA_ERROR_INVALID_HANDLE;
  }
}

// A primary context keeps its handle, and clients ask after other contexts on purpose. Any other use of a
// destroyed context takes a reference to freed memory, which often works and sometimes corrupts the heap.
bool is_safe_with_ended_context(const EntryPoint& entry, uint64_t context) {
  const ProcessState& process = ProcessState::get();
  return std::ranges::count(entry.probes, CUDA_ERROR_CONTEXT_IS_DESTROYED) > 0 ||
         std::ranges::any_of(process.primary_contexts, [&](uint64_t primary) { return primary == context; });
}

bool driver_has_shut_down() {
  CUcontext context = nullptr;
  return real.cuCtxGetCurrent(&context) == CUDA_ERROR_DEINITIALIZED;
}

// Our own failure, such as running out of memory, must not become the program's.
[[gnu::cold]] void note_own_failure(const std::exception& error) {
  static std::atomic_flag said;
  if (!said.test_and_set()) support::notice(std::string("a call went unchecked: ") + error.what());
  // We may have missed a creation.
  ProcessState::get().assume_all_made_unseen();
}

}  // namespace

inline void Call::begin() {
  thread_ = &ThreadState::get();
  process_ = &thread_->process;
  writer_ = &recorder::Writer::of_this_thread();
  serial_at_start_ = tracker().next_serial();
  const uint64_t site = entry_.role == Role::query ? 0 : writer_->site(frame_);
  if (record_) {
    record_->site = site;
  } else {
    record_ = &writer_->begin(entry_.recorded.load(std::memory_order_relaxed), entry_.role, site);
  }
  record_->kernel = 0;
  std::memcpy(record_->arguments, arguments_.data(), sizeof record_->arguments);
  ++thread_->depth;
  if (entry_.role != Role::query && entry_.role != Role::plain) record_->context = current_context();
}

inline void Call::check_parameters() {
  has_handles_to_note_ = entry_.returns_handles;
  const uint64_t* const values = arguments_.data();
  const EntryPoint::Places places = entry_.places;
  if (places.event >= 0) record_->event = values[places.event];
  if (places.stream >= 0) {
    set_stream(values[places.stream]);
  } else if (const uint64_t context = thread_->context_of(Kind::event, record_->event)) {
    record_->context = context;
  }
  if (places.awaited_context >= 0 && values[places.awaited_context])
    record_->context = values[places.awaited_context];
  for (uint32_t left = entry_.handles; left != 0; left &= left - 1) {
    const int index = std::countr_zero(left);
    const Parameter& parameter = entry_.parameters[index];
    if (!check_handle(parameter.kind, values[index], parameter.name)) return;
  }
}

bool Call::admit(Handler& handler) noexcept {
  const support::Uncancellable uncancellable;
  try {
    begin();
    check_parameters();
    if (!answered_ && thread_->depth == 1 && !process_->forked_after_use) handler.check(*this);
  } catch (const std::exception& error) {
    note_own_failure(error);
  }
  return !answered_;
}

bool Call::check_doubtful_handle(Kind kind, uint64_t handle, const char* parameter) {
  // Inside another call, a profiler is shown objects that are half made.
  if (thread_->depth > 1) return true;
  if (process_->forked_after_use) {
    // The driver would say so too, but for some handles it crashes first.
    answer(CUDA_ERROR_NOT_INITIALIZED);
    return false;
  }
  const rules::HandleUse use{name(), parameter, kind, handle};
  const auto known = tracker().objects.find(handle);
  const bool complete = !process_->made_unseen[static_cast<size_t>(kind)];
  if (driver_has_shut_down()) return true;
  if (known && known->ended && serves_as(known->kind, kind)) {
    if (!complete || (kind == Kind::context && is_safe_with_ended_context(entry_, handle))) return true;
    // NVIDIA's own libraries load code unseen, and may be holding a new handle at the same address.
    if (is_code(kind) && caller_is_nvidia(*this)) return true;
    return object(rules::ended_handle(use, *known), code_for_bad(kind, &*known));
  }
  has_handles_to_note_ |= !known || known->ended;
  const bool all_seen = is_always_seen(kind) && complete;
  Verdict verdict = rules::check_unknown_handle(use, known, all_seen);
  return !verdict || object(std::move(*verdict), code_for_bad(kind, nullptr));
}

bool Call::check_readable(const void* pointer, uint64_t size, const char* parameter) {
  if (!pointer) return false;
  if (can_read(pointer, size)) return true;
  object(rules::unreadable_argument(name(), parameter, word(pointer), size));
  return false;
}

tracker::Moment Call::moment() {
  if (record_->site == 0) record_->site = writer_->site(frame_);
  return {name(), record_->site, record_->started};
}

bool Call::object(Finding finding, CUresult code) {
  if (!refuses(finding)) {
    finding.at.id = moment().site;
    finding.outcome = "sent to the driver all the same";
    report(std::move(finding));
    return true;
  }
  answer(code);
  refused_ = true;
  finding.severity = findings::Severity::error;
  report_failure(std::move(finding), "not sent to the driver; returned");
  return false;
}

void Call::mark_explained(const Finding& finding) {
  refused_ = true;
  remember_cause(result_, finding);
}

bool Call::describe_failure(Finding& finding, std::string_view outcome) {
  if (user_settings().suppresses(finding.rule)) return false;
  finding.at.id = moment().site;
  finding.outcome = fmt::format("{} {}", outcome, result_name(result_));
  // Its own incident shows the call as failed, not as in flight.
  record_->failure = recorder::intern(result_name(result_));
  record_->in_flight = 0;
  remember_cause(result_, finding);
  return true;
}

void Call::report_failure(Finding finding, std::string_view outcome) {
  if (describe_failure(finding, outcome)) report(std::move(finding));
}

void Call::note_handles() {
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const Parameter& parameter = entry_.parameters[index];
    if (parameter.use == Use::returned_handle) {
      note_returned(*this, parameter.kind,
                    HandleSlot(parameter.kind, reinterpret_cast<void*>(arguments_[index])).get());
    } else if (parameter.use == Use::handle && !is_special(parameter.kind, arguments_[index])) {
      note_accepted(*this, parameter.kind, arguments_[index]);
    }
  }
}

inline void Call::note_success(Handler& handler) {
  if (has_handles_to_note_) note_handles();
  handler.update(*this);
  const bool waited = entry_.role == Role::wait || entry_.role == Role::poll;
  if (process_->faults_can_hide && thread_->depth == 1 && (waited || handler.delivers_results()) &&
      !record_->captured) {
    result_ = hidden_fault(*this);
  }
}

void Call::record_failure() {
  if (result_ != thread_->last_failure) {
    thread_->last_failure_name = recorder::intern(result_name(result_));
    thread_->last_failure = result_;
  }
  record_->failure = thread_->last_failure_name;
}

void Call::note_failure(Handler& handler) {
  record_failure();
  if (refused_) return;
  if (thread_->depth == 1) explain_failure(*this, handler);
  record_failure();  // the code of a failed assertion may have been put right
  handler.update_after_failure(*this);
}

CUresult Call::finish(Handler& handler) noexcept {
  if (!record_) return result_;
  const int driver_errno = errno;
  const support::Uncancellable uncancellable;
  try {
    if (tracker().captures.any()) {
      record_->captured = is_captured();
      note_call_during_capture(*this);
    }
    if (result_ == CUDA_SUCCESS) note_success(handler);
    if (result_ != CUDA_SUCCESS) note_failure(handler);
  } catch (const std::exception& error) {
    note_own_failure(error);
  }
  writer_->end(*record_, entry_.role);
  --thread_->depth;
  errno = driver_errno;
  return result_;
}

}  // namespace rollcage::intercept::driver
