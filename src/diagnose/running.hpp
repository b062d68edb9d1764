#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "recorder/reader.hpp"
#include "support/result.hpp"

namespace rollcage::diagnose {

// What the GPU was doing at one moment, by the words that it writes at the start and end of each launch.
// Each list is oldest first.
struct Running {
  // Begun and not finished, or not known to be otherwise. A page fault keeps every launch from finishing.
  std::vector<recorder::RecordedCall> launches;
  // The last to finish on each stream where none is running. A refused store lets its kernel finish.
  std::vector<recorder::RecordedCall> just_finished;
  // On each stream, the one before those.
  std::vector<recorder::RecordedCall> earlier;
  bool unrecorded = false;  // something else may be running too
  uint64_t queued = 0;      // launches that have not begun
};

// Reads a word of the recorded process.
using ReadWord = std::function<std::optional<uint32_t>(uint64_t address)>;

// For another process, which we may read if it is our descendant.
ReadWord words_of_process(int pid);

// Leaves out the `healthy` contexts, and calls that began after `until`. An error says why the words cannot
// be believed.
support::Result<Running> running_launches(const recorder::Reader& recording, const ReadWord& read,
                                          std::span<const uint64_t> healthy = {},
                                          uint64_t until = UINT64_MAX);

// How many launches were made after that tick, as far as they are on record.
uint64_t launches_since(const recorder::Reader& recording, uint64_t tick);

}  // namespace rollcage::diagnose
