#include <gtest/gtest.h>

#include "diagnose/job/verdict.hpp"
#include "recorder/collectives.hpp"

namespace rollcage::diagnose::job {
namespace {

// One of `size`, that has made a collective of each of those counts, and has forgotten the first few.
View rank_with(int rank, int size, const std::vector<uint64_t>& counts, size_t forgotten = 0) {
  View view{.pid = rank + 1, .rank = rank, .supervisor = "one"};
  Channel channel{
      .communicator = 7, .size = size, .member = rank, .count = counts.size(), .age = 9, .first = forgotten};
  for (size_t number = 0; number < counts.size(); ++number) {
    if (number < forgotten) {
      channel.digest = recorder::next_digest(channel.digest, counts[number]);
      continue;
    }
    channel.recent.push_back(view.calls.size());
    view.calls.push_back({"ncclAllReduce", "float32", "sum", counts[number], -1, 4, counts[number]});
  }
  view.channels = {channel};
  return view;
}

View waiting(View view, View::Awaits awaits = View::Awaits::nccl) {
  view.waited = 9;
  view.awaits = awaits;
  return view;
}

std::string message_on(const std::vector<View>& views) {
  const auto verdict = judge(find_jobs(views).at(0));
  return verdict ? verdict->finding.message : "";
}

TEST(Job, RankThatIsAheadAndWaitsForNothingIsNoVerdict) {
  EXPECT_EQ(message_on({rank_with(0, 2, {1, 2, 3, 4}), rank_with(1, 2, {1})}), "");
}

TEST(Job, RankThatWaitsForItsOwnKernelMissesNobody) {
  const View behind = rank_with(1, 2, {1});
  EXPECT_EQ(message_on({waiting(rank_with(0, 2, {1, 2}), View::Awaits::other_kernel), behind}), "");
  EXPECT_TRUE(message_on({waiting(rank_with(0, 2, {1, 2})), behind}).starts_with("rank 1 has not come"));
}

TEST(Job, SilentRankIsMissedOnlyByOneThatIsSeenInNccl) {
  EXPECT_EQ(message_on({waiting(rank_with(0, 2, {1, 2}), View::Awaits::unknown)}), "");
  EXPECT_TRUE(message_on({waiting(rank_with(0, 2, {1, 2}))}).starts_with("rank 1 has not come"));
}

TEST(Job, DifferenceThatIsOffTheRecordIsFoundByItsDigest) {
  EXPECT_EQ(message_on({rank_with(0, 2, {1, 2, 3, 4}, 3), rank_with(1, 2, {1, 2, 3, 4}, 1)}), "");
  EXPECT_EQ(message_on({rank_with(0, 2, {1, 5, 3, 4}, 3), rank_with(1, 2, {1, 2, 3, 4}, 1)}),
            "the ranks have differed before collective 3 of a communicator of 2");
}

TEST(Job, CulpritOfMismatchNeedsMajority) {
  std::vector views{rank_with(0, 3, {1, 2}), rank_with(1, 3, {1, 3}), rank_with(2, 3, {1, 2})};
  const auto culprit = [&] { return find_mismatch(find_jobs(views).at(0)).value().finding.culprit; };
  EXPECT_EQ(culprit().value().rank, 1);
  views[2] = rank_with(2, 3, {1, 4});
  EXPECT_FALSE(culprit());
}

TEST(Job, LastCallOfFailedRankIsNotBlamed) {
  std::vector views{waiting(rank_with(0, 2, {1, 2})), rank_with(1, 2, {1})};
  views[1].state = View::State::failed;
  views[1].last_call = {"cuLaunchKernel", {.python = {{"step", "train.py", 3}}}};
  const findings::Culprit culprit = judge(find_jobs(views).at(0)).value().finding.culprit.value();
  EXPECT_EQ(culprit.rank, 1);
  EXPECT_EQ(culprit.at.headline(), nullptr);
}

TEST(Job, ViewsTravelWholeOrNotAtAll) {
  const std::string bytes = to_bytes({waiting(rank_with(0, 2, {1, 2})), rank_with(1, 2, {1})});
  EXPECT_TRUE(message_on(views_from(bytes)).starts_with("rank 1 has not come"));
  for (size_t length = 0; length < bytes.size(); ++length)
    EXPECT_TRUE(views_from(bytes.substr(0, length)).empty());
}

}  // namespace
}  // namespace rollcage::diagnose::job
