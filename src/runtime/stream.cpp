#include "rollcage/stream.hpp"

#include <fmt/core.h>

#include <thread>

#include "findings/catalogue/library.hpp"
#include "runtime/access.hpp"
#include "runtime/stream_state.hpp"
#include "support/text.hpp"

namespace rollcage::runtime {
namespace detail {
namespace {

std::vector<std::string> shown_kernels(StreamState& stream, uint64_t launch) {
  std::vector<std::string> names = stream.kernels.unfinished(launch);
  for (std::string& name : names) name = support::shown_name(name);
  return names;
}

void add_unfinished(findings::Finding& finding, const std::vector<std::string>& names) {
  if (!names.empty()) finding.add("unfinished", support::abbreviated(support::join(names, "\n"), 4000));
}

// A wait is where a kernel's fault comes to light.
void conclude_wait(CUresult result, std::string_view call, StreamState& stream, uint64_t launch) {
  if (result == CUDA_SUCCESS) return stream.kernels.finished(launch);
  stream.fail_after_fault(result, call, launch);
}

[[noreturn]] void fail_deadline(StreamState& stream, uint64_t launch, double seconds) {
  const std::vector<std::string> names = shown_kernels(stream, launch);
  const std::string subject = names.empty()       ? "the stream's work"
                              : names.size() == 1 ? "kernel " + names[0]
                                                  : fmt::format("at least one of {} kernels", names.size());
  findings::Finding finding(
      findings::kDeadlinePassed,
      fmt::format("{} is not known to have finished after {}", subject, support::describe_duration(seconds)));
  add_unfinished(finding, names);
  if (names.size() > 1) finding.add("note", "a stream made with Progress::each_kernel tells which");
  finding.outcome = "the work goes on";
  fail(std::move(finding));
}

}  // namespace

void StreamState::fail_after_fault(CUresult result, std::string_view call, uint64_t launch) {
  findings::Finding finding = call_failed(result, call);
  add_unfinished(finding, shown_kernels(*this, launch));
  fail(std::move(finding), result);
}

StreamState::StreamState(std::shared_ptr<ContextState> owner, bool marks_kernels)
    : context(std::move(owner)), marks_each_kernel(marks_kernels) {
  const Current current(*context);
  check(cuda::real.cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  lane->open(handle);
}

StreamState::~StreamState() {
  release_in(*context, [&] {
    kernels.drop_marks();
    lane->close(context->janitor);
  });
}

void StreamState::drain() {
  const uint64_t launch = kernels.checkpoint();
  conclude_wait(cuda::real.cuStreamSynchronize(handle), "cuStreamSynchronize", *this, launch);
}

struct EventState {
  explicit EventState(std::shared_ptr<StreamState> owner) : stream(std::move(owner)) {
    const Current current(*stream->context);
    launch = stream->kernels.checkpoint();
    CUevent made = nullptr;
    if (const CUresult result = cuda::real.cuEventCreate(&made, CU_EVENT_DISABLE_TIMING))
      conclude_wait(result, "cuEventCreate", *stream, launch);
    handle.reset(made, [context = stream->context.get()](CUevent event) {
      release_in(*context, [&] { cuda::real.cuEventDestroy_v2(event); });
    });
    if (const CUresult result = cuda::real.cuEventRecord(made, stream->handle))
      conclude_wait(result, "cuEventRecord", *stream, launch);
  }

  const std::shared_ptr<StreamState> stream;
  std::shared_ptr<CUevent_st> handle;  // the context shares it while it is overdue
  uint64_t launch = 0;                 // the last before it
};

}  // namespace detail

using detail::Access;
using detail::Current;
using detail::driver;

Stream::Stream(const Context& context, Progress progress)
    : state_(std::make_shared<detail::StreamState>(Access::state(context).shared(),
                                                   progress == Progress::each_kernel)) {}

void Stream::after(const Event& event) const {
  const Current current(*state_->context);
  const detail::EventState& awaited = *Access::state(event);
  // It may be another device's.
  if (!awaited.stream->context->alive()) awaited.stream->context->fail_dead();
  detail::check(cuda::real.cuStreamWaitEvent(state_->handle, awaited.handle.get(), 0), "cuStreamWaitEvent");
}

void Stream::wait() const {
  const Current current(*state_->context);
  state_->drain();
  state_->context->collect();
}

void Stream::wait(std::chrono::duration<double> limit) const {
  Event(*this).wait(limit);
}

CUstream_st* Stream::native() const {
  return state_->handle;
}

Event::Event(const Stream& stream)
    : state_(std::make_shared<detail::EventState>(Access::state(stream).shared())) {}

bool Event::done() const {
  const Current current(*state_->stream->context);
  const CUresult result = cuda::real.cuEventQuery(state_->handle.get());
  if (result == CUDA_ERROR_NOT_READY) return false;
  detail::conclude_wait(result, "cuEventQuery", *state_->stream, state_->launch);
  return true;
}

void Event::wait() const {
  const Current current(*state_->stream->context);
  detail::conclude_wait(cuda::real.cuEventSynchronize(state_->handle.get()), "cuEventSynchronize",
                        *state_->stream, state_->launch);
}

void Event::wait(std::chrono::duration<double> limit) const {
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds kBusyFor(200e-6);  // a sleep would take longer than a short kernel
  constexpr Seconds kLongestSleep(1e-3);
  const Current current(*state_->stream->context);
  const auto start = std::chrono::steady_clock::now();
  // The clock is read before the event, so that a thread which was held up does not blame the kernel.
  for (Seconds waited(0); !done(); waited = std::chrono::steady_clock::now() - start) {
    if (!(waited < limit)) {
      state_->stream->context->mark_overdue(state_->handle);
      detail::fail_deadline(*state_->stream, state_->launch, waited.count());
    }
    if (waited > kBusyFor) std::this_thread::sleep_for(std::min(waited / 16, kLongestSleep));
  }
}

}  // namespace rollcage::runtime
