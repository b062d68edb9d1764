// A recording that its process has scribbled on. It is far larger than an input can be, so the input is laid
// over the parts that a short run uses.

#include <sys/mman.h>

#include <cstring>
#include <span>

#include "diagnose/progress.hpp"
#include "diagnose/unfinished.hpp"
#include "fuzz/target.hpp"
#include "recorder/lanes.hpp"
#include "recorder/reader.hpp"
#include "recorder/store.hpp"
#include "recorder/writer.hpp"

namespace rollcage::fuzz {
namespace {

using recorder::Recording;

std::vector<std::span<char>> windows_of(Recording& recording) {
  const auto window = [](void* start, void* end) {
    return std::span(static_cast<char*>(start), static_cast<char*>(end));
  };
  std::vector windows{window(&recording.thread_count, &recording.facts[2]),
                      window(&recording.notes[0], &recording.notes[2])};
  for (recorder::ThreadRecord& thread : std::span(recording.threads, 2)) {
    windows.push_back(window(&thread.thread, &thread.thread + 1));
    for (recorder::Ring* ring : {&thread.work, &thread.other}) {
      windows.push_back(window(&ring->count, &ring->count + 1));
      windows.push_back(window(&ring->calls[0], &ring->calls[ring == &thread.work ? 4 : 1]));
    }
  }
  for (recorder::Lane& lane : std::span(recording.lanes, 2)) {
    windows.push_back(window(&lane.count, &lane.state + 1));
    windows.push_back(window(&lane.work[0], &lane.work[2]));
  }
  windows.push_back(window(recording.arena, recording.arena + 1024));
  return windows;
}

void fuzz_recording(std::string_view bytes) {
  static auto& recording = *static_cast<Recording*>(
      mmap(nullptr, sizeof(Recording), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (const std::span<char> window : windows_of(recording)) {
    std::memset(window.data(), 0, window.size());
    bytes.remove_prefix(bytes.copy(window.data(), window.size()));
  }
  const std::string_view arena(recording.arena, Recording::kArenaSize);
  const recorder::Reader reader(recording);
  const std::vector<recorder::RecordedCall> calls = reader.calls();
  for (const recorder::RecordedCall& call : calls) {
    require(is_within(call.name, arena) && is_within(call.kernel, arena) && is_within(call.failure, arena),
            "a call's texts lie within the arena");
    reader.describe(call);
    findings::Site site{call.record.site};
    reader.expand(site);
  }
  for (const recorder::RecordedCall& call : reader.calls_waiting())
    require(call.record.in_flight || call.record.polls, "a call that waits is in flight or a poll");
  require(reader.facts().size() <= Recording::kFacts, "there are no more facts than there is room for");
  findings::Finding finding;
  diagnose::add_launches(finding, "running", reader, diagnose::unfinished_launches(calls));
  diagnose::Progress progress;
  progress.look(
      reader, [](uint64_t word) { return static_cast<uint32_t>(word); }, 0);
  if (!calls.empty()) (void)progress.add_to(finding, reader, calls.back(), 0);
}

Seeds recording_seeds() {
  using recorder::Role;
  recorder::note_fact("program", "solver");
  const recorder::PythonFrameRecord python{recorder::intern("solver.py"), recorder::intern("step"), 12, 1};
  const recorder::NativeFrameRecord native{0x1040, recorder::intern("libsolver.so")};
  const uint64_t site = recorder::site_id(recorder::intern_array(std::span(&python, 1)),
                                          recorder::intern_array(std::span(&native, 1)));
  recorder::note_kernel("scale", recorder::NoteKind::frame, "has a frame", site);
  recorder::Writer writer;
  uint64_t tick = 0;
  for (const Role role : {Role::plain, Role::launch, Role::mark, Role::poll, Role::wait}) {
    recorder::CallRecord& call =
        writer.begin(recorder::intern_entry("cuCall", "*address,size", role), role, site);
    call.arguments[0] = 0x7f00;
    if (role == Role::launch) call.kernel = recorder::intern("_Z5scalePf");
    if (role == Role::poll) call.failure = recorder::intern("CUDA_ERROR_NOT_READY");
    if (role != Role::wait) writer.end(call, role);
    call.context = call.stream = call.event = 0x5500;
    // The clock and the thread's id would make each run's seed another.
    call.started = ++tick;
    if (role != Role::launch) continue;
    recorder::QueuedRecord& queued = recorder::queue(*recorder::claim_lane(0x5500, 0x5500), call, 1, 0);
    queued.word = 5;
    queued.finished = 6;
  }
  recorder::own_recording().threads[0].thread = 1;
  std::string seed;
  for (const std::span<char> window : windows_of(recorder::own_recording()))
    seed.append(window.data(), window.size());
  return {seed};
}

}  // namespace

const Target kRecording{fuzz_recording, recording_seeds};

}  // namespace rollcage::fuzz
