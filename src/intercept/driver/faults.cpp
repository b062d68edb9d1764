#include "intercept/driver/faults.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "formats/gpu_dump.hpp"
#include "intercept/driver/devices.hpp"
#include "intercept/driver/fence.hpp"
#include "intercept/guard/guard.hpp"
#include "progress/dump_files.hpp"
#include "progress/stalls.hpp"
#include "progress/unfinished.hpp"
#include "recorder/store.hpp"
#include "rules/captures.hpp"
#include "rules/launches.hpp"
#include "rules/sticky.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::driver {
namespace {

std::atomic<bool> fault_reported;

// Arguments that are too doubtful to warn of at a launch are worth naming once something has faulted.
void add_suspects(Finding& finding, Call& call, const recorder::Reader& recording) {
  constexpr size_t kSuspectsShown = 6;
  constexpr uint64_t kAddressMask = (uint64_t{1} << 56) - 1;
  const bool reaches_pageable = attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, current_device()) != 0;
  std::vector<std::pair<std::string_view, uint64_t>> named;
  for (const recorder::Call& launch : progress::unfinished_launches(recording.calls())) {
    if (launch.kernel.empty()) continue;
    for (const uint64_t pointer : launch.record.launch.pointers) {
      const std::pair key(launch.kernel, pointer);
      if (pointer == 0 || named.size() == kSuspectsShown || std::ranges::count(named, key) > 0) continue;
      const auto stray =
          rules::find_stray(pointer >> 56, pointer & kAddressMask, call.tracker(), reaches_pageable);
      // A free that came after the launch waited for it, or was ordered after it.
      if (!stray || (stray->freed && stray->freed->ended->tick > launch.record.started)) continue;
      named.push_back(key);
      rules::add_suspect(finding, support::shown_name(launch.kernel), *stray, launch.record.site);
    }
  }
}

// A wait can fail as soon as its kernel is suspended, before the dump has been written.
void await_dump(const std::string& path) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (bool begun = false; std::chrono::steady_clock::now() - start < (begun ? 8s : 1s);
       std::this_thread::sleep_for(50ms)) {
    const auto bytes = support::read_file(path);
    if (bytes && formats::read_gpu_dump(*bytes)) return;
    begun = static_cast<bool>(bytes);
  }
}

void report_fault(Call& call) {
  const settings::Settings& settings = user_settings();
  const recorder::Recording& own = recorder::own_recording();
  const recorder::Reader recording(own);
  const bool timed_out = own.timed_out != 0;
  const std::string path = own_dump_path();
  if (timed_out) await_dump(path);
  std::optional<support::Result<progress::DumpSummary>> dump;
  if (settings.wants_gpu_dumps()) {
    dump = path.empty() ? support::Error{"GPU core dumps could not be armed"}
                        : progress::summarize_dump(path, timed_out ? progress::DumpQuestion::warps
                                                                   : progress::DumpQuestion::fault);
  }
  call.record().in_flight = 0;
  Finding finding = timed_out
                        ? progress::kernel_timeout(recording, call.name(), settings.kernel_timeout, *dump)
                        : progress::device_fault(recording, call.name(), result_name(call.result()),
                                                 dump ? &*dump : nullptr);
  if (!timed_out) add_suspects(finding, call, recording);
  std::vector<incident::File> files;
  if (auto bytes = dump ? support::read_file(path) : support::Error{})
    files.push_back({progress::kDumpFileName, std::move(*bytes)});
  call.report_failure(std::move(finding),
                      timed_out ? "its kernels were ended, and the context is lost; returned"
                                : "the context is lost; returned",
                      std::move(files));
}

}  // namespace

bool explain_inherited_failure(Call& call) {
  if (rules::is_sticky(call.result())) {
    if (!fault_reported.exchange(true)) report_fault(call);
    return true;
  }
  if (call.result() != CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) return false;
  if (const auto capture = call.tracker().captures.take_unreported(call.stream())) {
    call.report_failure(rules::invalidated_capture(call.name(), *capture), "the driver returned");
  }
  return true;
}

void forget_fault() {
  if (!fault_reported.exchange(false)) return;
  recorder::own_recording().timed_out = 0;
  unlink(own_dump_path().c_str());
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

}  // namespace rollcage::intercept::driver
