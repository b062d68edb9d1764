#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "findings/finding.hpp"
#include "recorder/layout.hpp"

namespace rollcage::recorder {

struct RecordedCall {
  int thread = 0;
  Role role = Role::plain;
  std::string_view name;
  std::string_view failure;  // empty for success, and while in flight
  std::string_view kernel;
  CallRecord record{};
  bool thread_ended = false;
  uint32_t traits = 0;
  uint64_t code = 0;  // as in QueuedRecord, for a call that is read from a lane

  bool has(Trait trait) const { return recorder::has(traits, trait); }
  uint64_t last_tick() const { return record.ended ? record.ended : record.started; }
};

struct KernelNote {
  NoteKind kind;
  std::string_view text;
  uint64_t site;
};

using NamedValues = std::vector<std::pair<std::string, std::string>>;

// Reads a recording, which its process may be writing, or may have scribbled on as it died: nothing in it is
// trusted. What it returns points into the recording.
class Reader {
 public:
  explicit Reader(const Recording& recording) : recording_(recording) {}

  // Of all threads, oldest first.
  std::vector<RecordedCall> calls() const;
  // The innermost call in flight on each thread. Cheap.
  std::vector<RecordedCall> calls_in_flight() const;
  // What the driver is running of the program's. These are not among those.
  std::vector<RecordedCall> callbacks_in_flight() const;
  // The calls in flight, and the runs of recent polls that have not succeeded. Cheap.
  std::vector<RecordedCall> calls_waiting() const;
  // The launch whose call began at that tick, however many calls have come since.
  std::optional<RecordedCall> launch_at(uint64_t started) const;
  std::span<const Lane> lanes() const;
  std::string_view lanes_doubted() const { return item(recording_.lanes_doubted); }
  RecordedCall call_of(const Lane& lane, const QueuedRecord& queued) const;

  NamedValues arguments(const RecordedCall& call) const;
  // "cuMemFree(dptr=0x7f00)", or "cuLaunchKernel(scale, grid=4x1x1, ...)".
  std::string describe(const RecordedCall& call) const;

  // Fills in the frames from the id. Native ones get their module and offset; Symbols does the rest.
  void expand(findings::Site& site) const;
  NamedValues facts() const;
  // In no order.
  std::vector<AllocationRecord> allocations() const;
  AddressRange python_runtime() const { return recording_.python_runtime; }
  // The error with which a context was lost; empty if none was.
  std::string_view lost_with() const { return item(recording_.lost_with); }
  // `kernel` is as in NoteRecord.
  std::vector<KernelNote> kernel_notes(std::string_view kernel) const;

  std::span<const CommunicatorRecord> communicators() const;
  std::span<const ChannelRecord> channels() const;
  // The latest of NCCL's calls, oldest first.
  std::vector<CollectiveRecord::Entry> collectives() const;
  bool lacks_collectives() const { return recording_.lacks_collectives != 0; }

  std::string_view item(Ref ref) const;
  std::string_view name_of(Ref entry) const;

 private:
  template <class Record>
  std::vector<Record> array(Ref ref) const;
  std::optional<EntryRecord> entry(Ref ref) const;
  std::vector<RecordedCall> in_flight(bool callbacks) const;
  template <class Filter>
  std::vector<RecordedCall> collect(uint64_t newest, Filter wanted) const;

  const Recording& recording_;
};

}  // namespace rollcage::recorder
