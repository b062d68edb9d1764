#include "diagnose/running.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <memory>

#include "support/file.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "diagnose/unfinished.hpp"

namespace rollcage::diagnose {
namespace {

using recorder::Lane;
using recorder::QueuedRecord;
using recorder::RecordedCall;

constexpr char kContradiction[] = "the driver's record of launches contradicts itself";

enum class Stage { unknown, queued, running, finished };

// Oldest first. The oldest of a full lane may be half overwritten.
std::vector<const QueuedRecord*> work_of(const Lane& lane) {
  const uint64_t count = lane.count.load(std::memory_order_acquire);
  std::vector<const QueuedRecord*> work;
  for (uint64_t index = count - std::min<uint64_t>(count, Lane::kDepth - 1); index < count; ++index) {
    if (const QueuedRecord& queued = lane.work[index % Lane::kDepth]; !queued.failed) work.push_back(&queued);
  }
  return work;
}

bool overlaps(const QueuedRecord& queued) {
  return queued.kernel && queued.launch.overlaps;
}

bool is_graph(const QueuedRecord& queued) {
  return !queued.kernel && queued.code;
}

class Survey {
 public:
  Survey(const recorder::Reader& recording, const ReadWord& read) : recording_(recording), read_(read) {}

  // Call for every lane before the rest.
  void note_claims(const Lane& lane, std::span<const QueuedRecord* const> work) {
    for (const QueuedRecord* queued : work) {
      if (queued->word == 0) continue;
      Claim& newest = claims_[queued->word];
      if (queued->started > newest.started)
        newest = {queued->started, queued->finished, owner(lane, *queued)};
    }
  }

  bool has_claims() const { return !claims_.empty(); }

  void examine(const Lane& lane, std::span<const QueuedRecord* const> work) {
    std::vector<Stage> stages;
    for (const QueuedRecord* queued : work) stages.push_back(stage_of(lane, *queued));
    // All before the last that has finished have too.
    const size_t start = stages.rend() - std::find(stages.rbegin(), stages.rend(), Stage::finished);
    const size_t found = running_.launches.size();
    const size_t first = add_running(lane, work, stages, start);
    const bool idle = running_.launches.size() == found;
    for (const QueuedRecord* queued : work) {
      if (idle && queued->word && is_busy_unrecorded(*queued)) running_.unrecorded = true;
    }
    // Work with no word has been pushed out of the lane, and no wait is known to have covered it.
    if (start == 0 && lane.count >= Lane::kDepth && !work.empty() && lane.waited < work[0]->started)
      running_.unrecorded = true;

    size_t before = idle ? start : first;
    const bool any_begun = std::count(stages.begin() + start, stages.end(), Stage::running) > 0;
    if (!any_begun && start > 0) {
      before = start - 1;
      finished_.emplace_back(&lane, work[before]);
    }
    if (before > 0) running_.earlier.push_back(recording_.call_of(lane, *work[before - 1]));
  }

  support::Result<Running> result() && {
    if (problem_) return support::Error{problem_};
    for (const auto& [lane, queued] : finished_) {
      // The GPU has begun something that was launched after a wait for this one had succeeded.
      const bool outlived = lane->waited > queued->started && newest_begun_ > lane->wait_ended;
      if (!outlived) running_.just_finished.push_back(recording_.call_of(*lane, *queued));
    }
    for (auto* list : {&running_.launches, &running_.just_finished, &running_.earlier})
      std::ranges::sort(*list, {}, [](const RecordedCall& call) { return call.record.started; });
    return std::move(running_);
  }

 private:
  struct Claim {
    uint64_t started = 0;
    uint32_t finished = 0;
    uint64_t owner = 0;
  };

  static uint64_t owner(const Lane& lane, const QueuedRecord& queued) {
    return is_graph(queued) ? queued.code : reinterpret_cast<uint64_t>(&lane);
  }

  uint32_t value_of(uint64_t word) {
    const auto [known, is_new] = values_.try_emplace(word);
    if (is_new) known->second = read_(word);
    return known->second.value_or(0);
  }

  Stage stage_of(const Lane& lane, const QueuedRecord& queued) {
    if (queued.word == 0 || queued.trust == QueuedRecord::Trust::nothing) return Stage::unknown;
    if (is_graph(queued) && queued.ended != 0 && queued.ended < lane.waited) return Stage::finished;
    // The word of a destroyed stream or graph goes to another, which counts from the start.
    const Claim& newest = claims_[queued.word];
    if (newest.owner != owner(lane, queued) && newest.finished <= queued.finished) return Stage::finished;
    const uint32_t value = value_of(queued.word);
    const bool may_be_gone = is_graph(queued) || lane.state != Lane::State::live;
    if (!values_[queued.word]) {
      if (!may_be_gone) problem_ = "the driver's record of launches cannot be read";
      return Stage::unknown;
    }
    if (value != 0 && (queued.finished - value) % 4 > 1) problem_ = kContradiction;
    if (value == queued.finished - 1) return note_begun(queued, Stage::running);
    if (value >= queued.finished) return note_begun(queued, Stage::finished);
    return queued.trust == QueuedRecord::Trust::all ? Stage::queued : Stage::unknown;
  }

  Stage note_begun(const QueuedRecord& queued, Stage stage) {
    newest_begun_ = std::max(newest_begun_, queued.started);
    return stage;
  }

  bool is_busy_unrecorded(const QueuedRecord& queued) {
    const uint32_t value = value_of(queued.word);
    return !is_graph(queued) && value % 4 == 1 && value > claims_[queued.word].finished;
  }

  // For work whose stage is not known.
  bool was_waited_for(const Lane& lane, const QueuedRecord& queued) {
    if (queued.ended == 0) return false;
    if (!waited_for_) {
      const std::vector<RecordedCall> calls = recording_.calls();
      waited_for_.emplace();
      for (const RecordedCall& call : calls) waited_for_->insert(call.record.started);
      for (const RecordedCall& call : unfinished_launches(calls)) waited_for_->erase(call.record.started);
    }
    return queued.ended < lane.waited || waited_for_->contains(queued.started);
  }

  // Returns the index of the first that is added.
  size_t add_running(const Lane& lane, std::span<const QueuedRecord* const> work,
                     const std::vector<Stage>& stages, size_t start) {
    // A launch begins once all before it have finished, unless it is allowed to overlap.
    size_t first = start;
    for (size_t index = start; index < work.size(); ++index) {
      if (stages[index] == Stage::running && !overlaps(*work[index])) first = index;
    }
    for (size_t index = 0; index < first; ++index) {
      const bool unfinished = stages[index] == Stage::queued || stages[index] == Stage::running;
      if (unfinished && !is_graph(*work[index]) && lane.state == Lane::State::live) problem_ = kContradiction;
    }
    bool held_up = false;
    bool behind_another = false;
    for (size_t index = first; index < work.size(); ++index) {
      const QueuedRecord& queued = *work[index];
      const bool waits = held_up || (behind_another && !overlaps(queued));
      if (stages[index] == Stage::queued || (stages[index] == Stage::unknown && waits)) {
        held_up |= !is_graph(queued);  // whose word may have been cleared for another
        ++running_.queued;
      } else if (stages[index] == Stage::running || !was_waited_for(lane, queued)) {
        // NVIDIA's own kernels wait for the one ahead before they touch the program's memory.
        if (!behind_another || !queued.kernel || !queued.launch.from_library)
          running_.launches.push_back(recording_.call_of(lane, queued));
        behind_another |= stages[index] == Stage::running;
      }
    }
    return first;
  }

  const recorder::Reader& recording_;
  const ReadWord& read_;
  std::map<uint64_t, Claim> claims_;
  std::map<uint64_t, std::optional<uint32_t>> values_;
  std::optional<std::set<uint64_t>> waited_for_;
  std::vector<std::pair<const Lane*, const QueuedRecord*>> finished_;
  uint64_t newest_begun_ = 0;
  const char* problem_ = nullptr;
  Running running_;
};

}  // namespace

support::Result<Running> running_launches(const recorder::Reader& recording, const ReadWord& read,
                                          std::span<const uint64_t> healthy, uint64_t until) {
  if (!recording.lanes_doubted().empty()) return support::Error{std::string(recording.lanes_doubted())};
  Survey survey(recording, read);
  std::vector<std::pair<const Lane*, std::vector<const QueuedRecord*>>> lanes;
  for (const Lane& lane : recording.lanes()) {
    if (lane.state == Lane::State::unused || std::ranges::count(healthy, lane.context) > 0) continue;
    auto& work = lanes.emplace_back(&lane, work_of(lane)).second;
    std::erase_if(work, [&](const QueuedRecord* queued) { return queued->started > until; });
    survey.note_claims(lane, work);
  }
  if (!survey.has_claims()) return support::Error{"the driver's record of launches was not found"};
  for (const auto& [lane, work] : lanes) survey.examine(*lane, work);
  return std::move(survey).result();
}

ReadWord words_of_process(int pid) {
  const auto memory = std::make_shared<support::Descriptor>(
      open(("/proc/" + std::to_string(pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  return [memory](uint64_t address) {
    uint32_t word = 0;
    const bool read = pread(memory->get(), &word, sizeof word, static_cast<off_t>(address)) == sizeof word;
    return read ? std::optional(word) : std::nullopt;
  };
}

uint64_t launches_since(const recorder::Reader& recording, uint64_t tick) {
  uint64_t count = 0;
  for (const Lane& lane : recording.lanes()) {
    count += std::ranges::count_if(work_of(lane), [&](const QueuedRecord* queued) {
      return queued->started > tick && (queued->kernel || queued->code);
    });
  }
  return count;
}

}  // namespace rollcage::diagnose
