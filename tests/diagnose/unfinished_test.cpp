#include "diagnose/unfinished.hpp"

#include <gtest/gtest.h>

namespace rollcage::diagnose {
namespace {

using recorder::RecordedCall;
using recorder::Role;

constexpr uint64_t kFirst = 0x100;
constexpr uint64_t kSecond = 0x200;
constexpr uint64_t kEvent = 0x300;

RecordedCall call(Role role, uint64_t stream, uint64_t event = 0, uint64_t context = 1) {
  return {.role = role, .record = {.context = context, .stream = stream, .event = event}};
}

size_t count(const std::vector<RecordedCall>& calls) {
  return unfinished_launches(calls).size();
}

TEST(Unfinished, AWaitCoversOnlyItsOwnStreamOrContextAndWhatCameBefore) {
  const RecordedCall launch = call(Role::launch, kFirst);
  EXPECT_EQ(count({launch, call(Role::wait, kFirst), launch}), 1U);
  EXPECT_EQ(count({launch, call(Role::wait, kSecond)}), 1U);
  EXPECT_EQ(count({launch, call(Role::wait, 0)}), 0U);
  EXPECT_EQ(count({launch, call(Role::wait, 0, 0, 2)}), 1U);
}

TEST(Unfinished, EventsCarryTheKnowledgeAcrossStreams) {
  const RecordedCall launch = call(Role::launch, kFirst);
  const RecordedCall mark = call(Role::mark, kFirst, kEvent);
  EXPECT_EQ(count({launch, mark, launch, call(Role::poll, 0, kEvent)}), 1U);
  EXPECT_EQ(count({launch, mark, call(Role::work, kSecond, kEvent), call(Role::wait, kSecond)}), 0U);
}

TEST(Unfinished, FailedWaitsAndCapturedLaunchesCountForNothing) {
  RecordedCall failed = call(Role::poll, kFirst);
  failed.failure = "CUDA_ERROR_NOT_READY";
  RecordedCall captured = call(Role::launch, kSecond);
  captured.record.captured = 1;
  EXPECT_EQ(count({call(Role::launch, kFirst), failed, captured}), 1U);
}

}  // namespace
}  // namespace rollcage::diagnose
