#include "intercept/driver/call.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "clients/cuda_runtime.hpp"
#include "clients/pycuda.hpp"
#include "cuda/codes.hpp"
#include "intercept/driver/guarded_memory.hpp"
#include "intercept/failures/broken_captures.hpp"
#include "intercept/failures/error_texts.hpp"
#include "intercept/failures/faults.hpp"
#include "intercept/failures/hidden_faults.hpp"
#include "intercept/failures/out_of_memory.hpp"
#include "intercept/guard/guard.hpp"
#include "recorder/store.hpp"
#include "rules/failures.hpp"
#include "rules/handles.hpp"
#include "rules/images.hpp"
#include "rules/pointers.hpp"
#include "support/file.hpp"
#include "support/kernel.hpp"

namespace rollcage::intercept::driver {
namespace {

using recorder::Role;
using recorder::Trait;
using Use = Parameter::Use;

}  // namespace

void note_own_failure(const std::exception& error) {
  static std::atomic_flag said;
  if (!said.test_and_set()) support::notice(std::string("a call went unchecked: ") + error.what());
  // We may have missed a creation, or a launch.
  ProcessState::get().tracker.assume_all_made_unseen();
  recorder::doubt_lanes("a call went unchecked");
}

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
  if (entry_.role != Role::query && entry_.role != Role::plain) record_->context = Query::current_context();
  if (entry_.role != Role::query) recorder::note_gil(*record_);
  if (has(entry_.traits, Trait::releases)) recorder::note_if_python_is_ending();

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
}

CallFacts Call::facts() const {
  return {entry_.signature, arguments_,       record_->started, return_address(), record_->site,
          stream(),         drivers_stream(), record_->context, result_};
}

tracker::Moment Call::moment() {
  if (record_->site == 0) record_->site = writer_->site(frame_);
  return {name(), record_->site, record_->started};
}

failures::FailedCall Call::failed() {
  moment();
  return {name(), *record_, result_};
}

inline void Call::check(const Handler& handler) {
  const CallFacts call = facts();
  Check verdict(call, thread_->world);
  if (rules::check_handles(verdict) && !tracker().forked_after_use &&
      (call.signature.pointers == 0 || rules::check_pointers(verdict)))
    handler.check(verdict);
  has_handles_to_note_ |= verdict.met_unknown_handle;
  if (verdict.refusal || verdict.stale_kernel || !verdict.findings.empty()) act_on(verdict);
}

void Call::act_on(Check& verdict) {
  if (verdict.refusal) {
    result_ = *verdict.refusal;
    answered_ = true;
  }
  for (Finding& finding : verdict.findings) {
    if (verdict.refusal && &finding == &verdict.findings.back()) {
      explained_ = true;
      finding.severity = findings::Severity::error;
      failed().report(std::move(finding), "not sent to the driver; returned");
    } else {
      finding.at.id = moment().site;
      finding.outcome = "sent to the driver all the same";
      report(std::move(finding));
    }
  }
  if (const auto* stale = thread_->find_live(Kind::function, verdict.stale_kernel)) {
    tracker().objects.add({new_life(), stale->kind, stale->handle, 0, 0, false,
                           std::make_shared<tracker::KernelFacts>("", nullptr)});
    record_->kernel = 0;
  }
}

bool Call::admit(Handler& handler) noexcept {
  const support::Uncancellable uncancellable;
  try {
    begin();
    // Inside another call, a profiler is shown objects that are half made.
    if (thread_->depth > 1) return true;
    const bool usable = !tracker().forked_after_use;
    if (usable) handler.record(*this);
    check(handler);
    auto result = usable && !answered_ ? handler.forward(*this) : std::nullopt;
    if (result && !explained_ && makes_room(*result)) result = handler.forward(*this);
    if (result) {
      result_ = *result;
      answered_ = true;
    }
  } catch (const std::exception& error) {
    note_own_failure(error);
  }
  return !answered_;
}

bool Call::reclaim() {
  return record_ && guarded() && !std::exchange(has_reclaimed_, true) && guarded()->reclaim();
}

void Call::set_graph(uint64_t handle, const tracker::Executable* executable) {
  graph_ = {executable ? executable->version() : tracker::Executable::Version(),
            tracker().objects.epoch(Kind::graph_exec)};
  code_ = graph_->version.number ? graph_->version.number : handle;
}

void Call::begin_turn() noexcept try {
  if (thread_->depth > 1 || tracker().forked_after_use || is_captured()) return;
  if (stream() == 0 && entry_.role != Role::mark) set_stream(0);
  StreamOrder* order = thread_->orders.of(*record_);
  if (!order) return;
  // A warning takes long enough for other threads' calls to come and go, and they are ahead of this one.
  record_->started = support::ticks();
  turn_ = entry_.role == Role::launch
              ? order->begin_launch(*record_, writer_->thread(), code_)
              : order->begin(*record_, may_copy() ? StreamOrder::Holder::copy : StreamOrder::Holder::other);
} catch (const std::exception& error) {
  note_own_failure(error);
}

void Call::end_turn() noexcept {
  StreamOrder* order = turn_.order;
  if (!order) return;
  if (graph_) return order->end_graph(turn_, result_, *graph_);
  if (entry_.role == Role::launch) return order->end_kernel(turn_, result_);
  if (!may_copy()) return order->end(turn_);
  order->end_copy(turn_, result_ == CUDA_SUCCESS, *record_, writer_->thread());
}

void Call::mark_explained(const Finding& finding, CUresult result) {
  explained_ = true;
  failures::remember_cause(result, finding);
}

void Call::add_unowned(Kind kind, uint64_t handle, uint64_t parent) {
  tracker::Moment seen = moment();
  seen.call = nullptr;
  tracker().objects.add({tracker().begin_life(seen), kind, handle, 0, parent});
}

void Call::note_returned(Kind kind, uint64_t handle) {
  // A destroyed context can still be current, and be returned as that.
  if (handle == 0 || serves_as(kind, Kind::context) || thread_->find_live(kind, handle)) return;
  add_unowned(kind, handle);
}

// The driver has accepted a handle, which we may never have seen.
void Call::note_accepted(Kind kind, uint64_t handle) {
  const auto known = tracker().objects.find(handle, kind);
  if (has(kind, tracker::kNumber) || (known && (!known->ended || serves_as(known->kind, kind)))) return;
  add_unowned(kind, handle);
  if (kind == Kind::context || clients::caller_is_nvidia(return_address())) return;
  // An ended handle of this kind may now be a new one that we did not see, so it is no longer refused.
  tracker().made_unseen[index_of(kind)] = true;
  recorder::note_fact(fmt::format("unseen {}", tracker::name(kind)),
                      fmt::format("first given to {}", name()));
}

void Call::note_handles() {
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const Parameter& parameter = entry_.signature.parameters[index];
    if (parameter.use == Use::returned_handle) {
      note_returned(parameter.kind,
                    HandleSlot(parameter.kind, reinterpret_cast<void*>(arguments_[index])).get());
    } else if (parameter.use == Use::handle && !is_special(parameter.kind, arguments_[index])) {
      note_accepted(parameter.kind, arguments_[index]);
    }
  }
}

// Keeps the calls that may have broken a capture.
void Call::observe_capture() {
  record_->captured = is_captured();
  // Asking whether the legacy stream is capturing gives one of those codes too, and breaks nothing.
  if (result_ == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
      std::ranges::count(entry_.signature.probes, result_) > 0)
    return;
  // A captured call that fails for any reason may do it.
  const bool broke_it =
      cuda::breaks_capture(result_) || (result_ != CUDA_SUCCESS && !answered_ && record_->captured &&
                                        Query::is_capture_broken(drivers_stream()));
  if (!broke_it && (!has(entry_.traits, Trait::releases) || record_->captured)) return;
  tracker().captures.note_disturbance(
      {moment(), support::thread_id(), broke_it ? cuda::result_name(result_) : ""},
      record_->captured ? stream() : 0);
}

inline void Call::observe_client() {
  if ((entry_.traits & clients::kContextTraits) != 0 &&
      clients::is_call_of_pycuda(process_->host, entry_.traits, return_address())) {
    clients::follow_pycuda(entry_.traits, moment().site);
  }
}

inline void Call::observe_hidden_fault(const Handler& handler) {
  if (!process_->faults_can_hide || thread_->depth > 1 || record_->captured) return;
  const bool waited =
      entry_.role == Role::wait || entry_.role == Role::poll || has(entry_.traits, Trait::blocks);
  if (waited || handler.delivered_results(thread_->world))
    result_ = failures::hidden_fault(context(), thread_->world);
}

inline void Call::update(Handler& handler) {
  if (has_handles_to_note_) note_handles();
  handler.update(*this);
  observe_client();
  observe_hidden_fault(handler);
  // A copy of nothing may return at once.
  const bool waited =
      (entry_.role == Role::wait || entry_.role == Role::poll) && !has(entry_.traits, Trait::blocks);
  if (waited && result_ == CUDA_SUCCESS && !tracker().forked_after_use) thread_->orders.note_wait(*record_);
  if ((entry_.role == Role::wait || entry_.role == Role::poll) && guarded() &&
      !has(entry_.traits, Trait::releases))
    guarded()->after_wait(*record_);
}

void Call::note_shortage(const Handler& handler) {
  const auto wanted = result_ == CUDA_ERROR_OUT_OF_MEMORY ? handler.wanted_bytes() : std::nullopt;
  if (!wanted || tracker().forked_after_use) return;
  int device = thread_->device_of(Kind::context, context());
  for (size_t index = 0; index < arguments_.size() && has(entry_.traits, Trait::starts_gpu); ++index) {
    if (entry_.signature.parameters[index].name == std::string_view("dev"))
      device = static_cast<int>(arguments_[index]);
  }
  if (device == tracker::kNoDevice) return;
  const auto totals = guarded() ? guarded()->ledger().totals(device) : fence::Ledger::Totals();
  failures::note_shortage(failed(), device, *wanted, totals.slack + totals.idle, tracker());
}

void Call::explain(const Handler& handler) {
  if (cuda::is_sticky(result_)) {
    result_ = failures::follow_fault(failed(), context(), thread_->world);
    return;
  }
  if (result_ == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) {
    if (const auto capture = tracker().captures.take_unreported(stream()))
      failures::report_broken_capture(failed(), *capture, clients::caller_is_runtime(return_address()));
    return;
  }
  failures::forget_cause(result_);
  if (rules::is_unfit_code(result_)) moment();
  const CallFacts call = facts();
  const World& world = thread_->world;
  if (rules::is_expected_failure(call, world)) return note_shortage(handler);
  const std::string log = cuda::failure_log(name());  // before our own questions add to it
  Verdict verdict = rules::explain_failure(call, world, cuda::result_name(result_),
                                           [&] { return handler.explain(call, world); });
  if (!verdict) return note_shortage(handler);
  if (!log.empty()) verdict->add("driver log", log);
  failed().report(std::move(*verdict), "the driver returned");
}

void Call::record_failure() {
  if (result_ != thread_->last_failure) {
    thread_->last_failure_name = recorder::intern(cuda::result_name(result_), recorder::Need::call_or_error);
    thread_->last_failure = result_;
  }
  record_->failure = thread_->last_failure_name;
  record_->not_ready = result_ == CUDA_ERROR_NOT_READY;
}

void Call::note_failure(Handler& handler) {
  record_failure();
  if (explained_) return;
  if (thread_->depth == 1) explain(handler);
  record_failure();  // the code of a failed assertion may have been put right
  handler.update_after_failure(*this);
}

CUresult Call::finish(Handler& handler) noexcept {
  if (!record_) return result_;
  const int driver_errno = errno;
  const support::Uncancellable uncancellable;
  try {
    if (tracker().captures.any()) observe_capture();
    if (result_ == CUDA_SUCCESS) update(handler);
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
