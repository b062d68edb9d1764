#include "intercept/driver/captures.hpp"

#include <unistd.h>

#include <map>

#include "intercept/driver/callers.hpp"
#include "intercept/driver/objects.hpp"
#include "intercept/guard/delegated.hpp"
#include "intercept/guard/guard.hpp"
#include "rules/captures.hpp"

namespace rollcage::intercept::driver {
namespace {

// The findings that are held, by stream.
class HeldCaptures {
 public:
  using Findings = std::map<uint64_t, DelegatedFinding>;

  static HeldCaptures& get() { return support::forever<HeldCaptures>(); }

  void add(uint64_t stream, DelegatedFinding finding) {
    const std::lock_guard lock(mutex_);
    findings_.emplace(stream, std::move(finding));
  }

  // Whether there was one.
  bool withdraw(uint64_t stream) {
    std::unique_lock lock(mutex_);
    auto held = findings_.extract(stream);
    lock.unlock();
    if (held) held.mapped().withdraw();
    return !held.empty();
  }

  Findings take_all() {
    const std::lock_guard lock(mutex_);
    return std::exchange(findings_, {});
  }

 private:
  support::ForkSafeMutex mutex_;
  Findings findings_;
};

}  // namespace

void BeginCapture::update(Call& call) {
  call.tracker().captures.begin(call.stream(), call.context(), call.moment());
}

void EndCapture::update(Call& call) {
  call.tracker().captures.end(call.stream());
  HeldCaptures::get().withdraw(call.stream());
  if (graph_.get() != 0 && !call.thread().find_live(Kind::graph, graph_.get()))
    add_object(call, Kind::graph, graph_.get());
}

void EndCapture::update_after_failure(Call& call) {
  if (call.result() != CUDA_ERROR_STREAM_CAPTURE_UNMATCHED) call.tracker().captures.end(call.stream());
}

bool may_be_captured(const Call& call) {
  if (call.is_captured()) return true;
  if (call.stream() <= recorder::kLegacyStream) return false;
  CUstream stream = recorder::is_default_stream(call.stream()) ? CU_STREAM_PER_THREAD
                                                               : reinterpret_cast<CUstream>(call.stream());
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return ask(real.cuStreamIsCapturing, stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void note_call_during_capture(Call& call) {
  const CUresult result = call.result();
  const bool broke_it =
      result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED || result == CUDA_ERROR_STREAM_CAPTURE_MERGE ||
      result == CUDA_ERROR_STREAM_CAPTURE_ISOLATION || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
      result == CUDA_ERROR_CAPTURED_EVENT || result == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  // Asking whether the legacy stream is capturing gives one of those codes too, and breaks nothing.
  if (call.entry().role == recorder::Role::query || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) return;
  const std::string_view name = call.name();
  const bool releases =
      name.ends_with("Unload") || name.ends_with("Destroy") || name.starts_with("cuMemFree");
  if (broke_it || (releases && !call.is_captured())) {
    call.tracker().captures.note_disturbance({call.moment(), gettid(), broke_it ? result_name(result) : ""});
  }
}

void report_broken_capture(Call& call) {
  const auto capture = call.tracker().captures.take_unreported(call.stream());
  if (!capture) return;
  Finding finding = rules::invalidated_capture(call.name(), *capture);
  if (!call.describe_failure(finding, "the driver returned")) return;
  const bool failed_before = HeldCaptures::get().withdraw(call.stream());
  // Python's clients raise at once, and the runtime has error texts of its own.
  const bool may_retry = !failed_before && !recorder::python_stack(finding.at.id) && !caller_is_runtime(call);
  DelegatedFinding held(finding);
  if (may_retry && held.hold()) {
    HeldCaptures::get().add(call.stream(), std::move(held));
  } else {
    report(std::move(finding));
  }
}

void show_held_captures() {
  for (auto& [stream, held] : HeldCaptures::get().take_all()) held.publish();
}

}  // namespace rollcage::intercept::driver
