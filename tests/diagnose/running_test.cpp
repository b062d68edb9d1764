#include "diagnose/running.hpp"

#include <gtest/gtest.h>

#include <map>

#include "recorder/lanes.hpp"
#include "recorder/store.hpp"

namespace rollcage::diagnose {
namespace {

using recorder::Lane;
using recorder::QueuedRecord;
using Ticks = std::vector<uint64_t>;

// Launches are known by their ticks, which count from 1.
class RunningLaunches : public testing::Test {
 protected:
  static constexpr uint32_t kQueued = 0, kRunning = 5, kFinished = 6, kNoWord = 99;

  RunningLaunches() { recorder::own_recording().lane_count = 0; }

  static Lane& lane(uint64_t context = 1) { return *recorder::claim_lane(context, 0x100); }

  QueuedRecord& launch(Lane& on, uint32_t value) {
    const recorder::CallRecord call{.started = ++tick_, .kernel = recorder::intern("kernel")};
    QueuedRecord& queued = recorder::queue(on, call, 1, 0);
    queued.finished = kFinished;
    queued.ended = tick_;
    if (value != kNoWord) words_[queued.word = 8 * tick_] = value;
    return queued;
  }

  QueuedRecord& graph(Lane& on, uint32_t value, QueuedRecord::Trust trust) {
    QueuedRecord& queued = launch(on, value);
    queued.kernel = 0;
    queued.code = tick_;
    queued.trust = trust;
    return queued;
  }

  support::Result<Running> look(std::span<const uint64_t> healthy = {}) {
    return running_launches(
        recorder::Reader(recorder::own_recording()),
        [&](uint64_t word) { return words_.contains(word) ? std::optional(words_[word]) : std::nullopt; },
        healthy);
  }

  static Ticks ticks(const std::vector<recorder::RecordedCall>& calls) {
    Ticks started;
    for (const auto& call : calls) started.push_back(call.record.started);
    return started;
  }
  Ticks running() { return ticks(look()->launches); }

  uint64_t tick_ = 0;
  std::map<uint64_t, uint32_t> words_;
};

TEST_F(RunningLaunches, AreThoseBegunAndNotFinishedOutsideHealthyContexts) {
  Lane& busy = lane();
  for (const uint32_t value : {kFinished, kRunning, kQueued, kQueued}) launch(busy, value);
  launch(lane(), kFinished);
  launch(lane(2), kRunning);
  EXPECT_EQ(running(), (Ticks{2, 6}));
  EXPECT_EQ(look()->queued, 2U);
  EXPECT_EQ(ticks(look()->just_finished), Ticks{5});
  EXPECT_EQ(ticks(look(Ticks{2})->launches), Ticks{2});
}

TEST_F(RunningLaunches, OneWithNoWordCountsUnlessItsNeighboursOrAWaitRuleItOut) {
  Lane& between = lane();
  for (const uint32_t value : {kNoWord, kFinished, kNoWord, kQueued, kNoWord}) launch(between, value);
  Lane& behind = lane();
  for (const uint32_t value : {kNoWord, kRunning, kNoWord}) launch(behind, value);
  EXPECT_EQ(running(), (Ticks{3, 7}));
  between.waited = 4;
  EXPECT_EQ(running(), Ticks{7});
}

TEST_F(RunningLaunches, OneThatOverlapsDoesNotClearTheOneAhead) {
  Lane& stream = lane();
  launch(stream, kRunning);
  QueuedRecord& second = launch(stream, kRunning);
  EXPECT_FALSE(look()) << "two at once, where that is not allowed";
  second.launch.overlaps = 1;
  EXPECT_EQ(running(), (Ticks{1, 2}));
  second.launch.from_library = 1;
  EXPECT_EQ(running(), Ticks{1});
}

TEST_F(RunningLaunches, AGraphIsBelievedOnlyAsFarAsItsWordSpeaksForIt) {
  using enum QueuedRecord::Trust;
  for (const auto trust : {all, once_begun, nothing}) {
    graph(lane(), kQueued, trust);
    graph(lane(), kFinished, trust);
  }
  EXPECT_EQ(running(), (Ticks{3, 5, 6}));
}

TEST_F(RunningLaunches, AWaitCoversAGraphOnlyIfItBeganAfterTheLaunchHadReturned) {
  Lane& on = lane();
  graph(on, kRunning, QueuedRecord::Trust::all).ended = 10;
  on.waited = 5;
  EXPECT_EQ(running(), Ticks{1});
  on.waited = 11;
  EXPECT_EQ(running(), Ticks{});
}

TEST_F(RunningLaunches, AWordThatHasGoneToAnotherGraphDoesNotReviveTheFirst) {
  const uint64_t word = graph(lane(), kRunning, QueuedRecord::Trust::all).word;
  graph(lane(), kRunning, QueuedRecord::Trust::all).word = word;
  EXPECT_EQ(running(), Ticks{2});
}

TEST_F(RunningLaunches, AWordThatRunsPastTheRecordShowsWorkThatWasNotSeen) {
  const uint64_t word = launch(lane(), kFinished + 4).word;
  EXPECT_FALSE(look()->unrecorded);
  words_[word] = kRunning + 4;
  EXPECT_TRUE(look()->unrecorded);
}

TEST_F(RunningLaunches, AFinishedOneIsClearedOnceTheGpuHasOutlivedAWaitForIt) {
  Lane& idle = lane();
  launch(idle, kFinished);
  idle.waited = idle.wait_ended = ++tick_;
  EXPECT_EQ(ticks(look()->just_finished), Ticks{1});
  launch(lane(), kRunning);
  EXPECT_EQ(ticks(look()->just_finished), Ticks{});
}

TEST_F(RunningLaunches, WordsThatMakeNoSenseAreNotBelieved) {
  Lane& stream = lane();
  const uint64_t word = launch(stream, kQueued).word;
  launch(stream, kRunning);
  EXPECT_FALSE(look()) << "begun before the one ahead";
  words_[word] = kFinished + 1;
  EXPECT_FALSE(look()) << "no stage";
  words_.erase(word);
  EXPECT_FALSE(look()) << "unreadable";
  words_[word] = kFinished;
  EXPECT_TRUE(look());
}

}  // namespace
}  // namespace rollcage::diagnose
