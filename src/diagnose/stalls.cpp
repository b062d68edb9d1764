#include "diagnose/stalls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "diagnose/unfinished.hpp"
#include "findings/catalogue/progress.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::diagnose {
namespace {

using findings::Finding;
using recorder::RecordedCall;

constexpr size_t kThreadsShown = 8;

void add_other_threads(Finding& finding, const recorder::Reader& recording,
                       std::span<const RecordedCall> calls, int own_thread) {
  std::map<int, const RecordedCall*> latest;
  for (const RecordedCall& call : calls) {
    if (call.thread == own_thread || call.thread_ended || call.has(recorder::Trait::callback)) continue;
    const RecordedCall*& known = latest[call.thread];
    if (!known || call.record.in_flight ||
        (!known->record.in_flight && call.last_tick() > known->last_tick()))
      known = &call;
  }
  size_t shown = 0;
  for (const auto& [thread, call] : latest) {
    if (++shown > kThreadsShown) break;
    const std::string age =
        support::describe_duration(support::seconds_between(call->last_tick(), support::ticks()));
    finding.add(
        shown == 1 ? "threads" : "",
        call->record.in_flight
            ? fmt::format("{} has been in {} for {},", thread, recording.describe(*call), age)
            : fmt::format("{} is outside CUDA; its last call was {}, {} earlier", thread, call->name, age),
        call->record.site);
  }
  if (latest.size() > kThreadsShown)
    finding.add("", fmt::format("and {} more", latest.size() - kThreadsShown));
  if (latest.empty()) finding.add("threads", "no other thread is using CUDA");
}

// The dump's evidence, and the launches that can be its kernels: their own, or else those of graphs.
void add_summary(Finding& finding, const recorder::Reader& recording, const DumpSummary& dump,
                 const std::vector<RecordedCall>& unfinished) {
  finding.details.insert(finding.details.end(), dump.details.begin(), dump.details.end());
  std::vector<recorder::KernelNote> captures;
  for (const std::string& kernel : dump.kernels) {
    for (const recorder::KernelNote& note : recording.kernel_notes(kernel)) {
      if (note.kind == recorder::NoteKind::captured) captures.push_back(note);
    }
  }
  const auto is_named = [&](const RecordedCall& launch) {
    return std::ranges::count(dump.kernels, launch.kernel) > 0;
  };
  const bool graphs_too = !captures.empty() || std::ranges::none_of(unfinished, is_named);
  std::vector<RecordedCall> launches;
  std::ranges::copy_if(unfinished, std::back_inserter(launches), [&](const RecordedCall& launch) {
    return is_named(launch) || (graphs_too && launch.kernel.empty());
  });
  if (launches.empty()) return add_launches(finding, "unfinished", recording, unfinished);
  add_launches(finding, "launched", recording, launches);
  if (std::ranges::all_of(launches, is_named)) return;
  for (const recorder::KernelNote& note : captures)
    finding.add("in graph", std::string(note.text), note.site);
}

}  // namespace

Finding stuck_wait(const recorder::Reader& recording, const RecordedCall& stuck, double seconds,
                   const Progress& progress) {
  Finding finding(findings::kWaitStuck,
                  fmt::format("{} has {} for {}", stuck.name,
                              stuck.record.repeats > 0 ? "been polled in vain" : "not returned",
                              support::describe_duration(seconds)));
  finding.at.id = stuck.record.site;
  finding.add("call", fmt::format("{} on thread {}", recording.describe(stuck), stuck.thread));
  const std::vector<RecordedCall> calls = recording.calls();
  if (const auto named = progress.add_to(finding, recording, stuck, seconds); !named) {
    add_launches(finding, "unfinished", recording, unfinished_launches(calls));
    finding.add("no culprit", named.error().message);
  }
  add_other_threads(finding, recording, calls, stuck.thread);
  finding.outcome = "the program goes on waiting";
  return finding;
}

std::vector<RecordedCall> candidates(const recorder::Reader& recording, std::span<const uint64_t> healthy) {
  std::vector<RecordedCall> launches = unfinished_launches(recording.calls());
  std::erase_if(launches, [&](const RecordedCall& launch) {
    return std::ranges::count(healthy, launch.record.context) > 0;
  });
  return launches;
}

std::string time_out_message(std::string_view call, double seconds) {
  return fmt::format("{} waited for more than the {:g} s of --kernel-timeout", call, seconds);
}

Finding kernel_timeout(const recorder::Reader& recording, std::string_view call, double seconds,
                       std::span<const RecordedCall> launches) {
  Finding finding(findings::kKernelTimeout, time_out_message(call, seconds));
  add_launches(finding, "unfinished", recording, launches);
  return finding;
}

Finding device_fault(const recorder::Reader& recording, std::string_view call, std::string_view error,
                     bool by_kernel, std::span<const RecordedCall> launches) {
  Finding finding(findings::kDeviceFault,
                  fmt::format("{} with {}; {} only inherited the error",
                              by_kernel ? "an earlier kernel failed" : "the context failed", error, call));
  if (!by_kernel)
    finding.help = "the cause may be the hardware, a peer device or the MPS server; look for an Xid in dmesg";
  add_launches(finding, "unfinished", recording, launches);
  return finding;
}

Finding unmet_fault(const recorder::Reader& recording) {
  Finding finding(findings::kDeviceFault, "a kernel failed, and no call returned its error");
  add_launches(finding, "unfinished", recording, candidates(recording, {}));
  finding.outcome = "the process ended without knowing of it";
  return finding;
}

void add_dump(Finding& finding, const Listing& listing, const recorder::Reader& recording,
              const support::Result<std::string>& path) {
  const bool faulted = finding.rule != findings::kKernelTimeout.id;
  if (finding.help == findings::kDeviceFault.help) finding.help = "check what that line does in that thread";
  const auto dump =
      path ? summarize_dump(*path, faulted ? DumpQuestion::fault : DumpQuestion::warps) : path.error();
  auto rest = finding.details.begin() + std::min(listing.details, finding.details.size());
  if (!dump) {
    finding.details.insert(rest, {"no dump", dump.error().message});
    return;
  }
  const bool names_none = std::ranges::all_of(dump->kernels, &std::string::empty);
  const bool agrees = std::ranges::any_of(listing.kernels, [&](const std::string& kernel) {
    return kernel.empty() || names_none || std::ranges::count(dump->kernels, kernel) > 0;
  });
  if (agrees) {
    finding.details.insert(rest, dump->details.begin(), dump->details.end());
    return;
  }
  std::vector<findings::Detail> kept;
  if (listing.kernels.empty()) kept.assign(rest, finding.details.end());
  if (faulted && !listing.kernels.empty()) finding.message = "an earlier kernel failed";
  finding.culprit.reset();
  finding.details.clear();
  add_summary(finding, recording, *dump, candidates(recording, listing.healthy));
  finding.details.insert(finding.details.end(), kept.begin(), kept.end());
}

}  // namespace rollcage::diagnose
