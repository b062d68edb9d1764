#include "tracker/tracker.hpp"

#include <gtest/gtest.h>

namespace rollcage::tracker {
namespace {

class TrackerTest : public testing::Test {
 protected:
  void add(Kind kind, uint64_t handle, uint64_t context = 0, uint64_t parent = 0) {
    tracker_.objects.add({tracker_.begin_life({}), kind, handle, context, parent});
  }
  void allocate(uint64_t base, uint64_t size, uint64_t context = 0) {
    tracker_.device.add({tracker_.begin_life({}), Memory::device, base, size, context});
  }
  void end(Kind kind, uint64_t handle) { tracker_.end(kind, handle, now(), tracker_.next_serial()); }
  bool alive(uint64_t handle) const { return !tracker_.objects.find(handle).value().ended; }
  Moment now() { return {"end", 0, ++tick_}; }

  Tracker tracker_;
  uint64_t tick_ = 0;
};

TEST(PooledBlock, TheSameRangeAgainIsAnotherLife) {
  Blocks blocks;
  Blocks::LiveBlock first;
  Blocks::LiveBlock second;
  blocks.add_pooled(1, {"first"}, 0x1000, 64, 0, first);
  blocks.end(first, {"free"});
  blocks.add_pooled(2, {"second"}, 0x1000, 64, 1, second);
  blocks.end(first, {"late"});
  EXPECT_FALSE(first.still_holds(0x1000));
  EXPECT_TRUE(second.still_holds(0x103f));
  const Block block = blocks.find(0x1000).value_or(Block());
  EXPECT_STREQ(block.created.call, "second");
  EXPECT_EQ(std::pair(block.serial, block.device), std::pair(uint64_t{2}, 1));

  blocks.add_pooled(3, {"shorter"}, 0x1000, 32, 1, second);
  EXPECT_TRUE(second.still_holds(0x1000));
  EXPECT_FALSE(blocks.find(0x1020));
}

TEST_F(TrackerTest, AnOwnerEndsWhatItOwnsAndNothingElse) {
  add(Kind::context, 1);
  add(Kind::library, 2);
  add(Kind::kernel, 3, 0, 2);
  add(Kind::function, 4, 1, 3);
  add(Kind::stream, 5, 1);
  allocate(100, 10, 1);
  end(Kind::library, 2);
  EXPECT_FALSE(alive(4));
  EXPECT_TRUE(alive(5));
  EXPECT_FALSE(tracker_.device.find(109)->ended);
  end(Kind::context, 1);
  EXPECT_FALSE(alive(5));
  EXPECT_TRUE(tracker_.device.find(109)->ended);
}

TEST_F(TrackerTest, ANumberedHandleIsNotTheAddressThatItEquals) {
  add(Kind::stream, 64);
  add(Kind::texture, 64);
  end(Kind::texture, 64);
  EXPECT_TRUE(alive(64));
  EXPECT_TRUE(tracker_.objects.find(64, Kind::texture)->ended);
  EXPECT_EQ(tracker_.objects.live(Kind::stream).size(), 1);
}

TEST_F(TrackerTest, TheNearestBlockIsALiveOne) {
  EXPECT_FALSE(tracker_.device.nearest(5));
  for (const uint64_t base : {100, 200, 300}) allocate(base, 10);
  EXPECT_EQ(tracker_.device.nearest(5)->base, 100);
  EXPECT_EQ(tracker_.device.nearest(154)->base, 100);
  EXPECT_EQ(tracker_.device.nearest(155)->base, 200);
  EXPECT_EQ(tracker_.device.nearest(209)->base, 200);
  EXPECT_EQ(tracker_.device.nearest(UINT64_MAX)->base, 300);
  tracker_.device.end_range(200, 1, now(), tracker_.next_serial());
  EXPECT_EQ(tracker_.device.nearest(209)->base, 300);
}

TEST_F(TrackerTest, BlocksNestAndAreListedByDevice) {
  tracker_.reserved.add({{}, Memory::reserved, 1000, 1000});
  tracker_.device.add({{}, Memory::mapped, 1100, 100, 0, 0, 1});
  tracker_.device.add({{}, Memory::device, 5000, 100, 0, 0, 0});
  const std::vector<Block> nested = tracker_.blocks_at(1150);
  ASSERT_EQ(nested.size(), 2);
  EXPECT_EQ(nested[0].base, 1000);
  EXPECT_EQ(nested[1].base, 1100);
  EXPECT_EQ(tracker_.blocks_at(1200).size(), 1);
  ASSERT_EQ(tracker_.memory_of(0).size(), 1);
  EXPECT_EQ(tracker_.memory_of(0)[0].base, 5000);
}

TEST_F(TrackerTest, AMirrorFollowsLargeBlocksToTheirEnd) {
  static std::vector<Block> copies;
  Blocks blocks([](uint32_t& slot, const Block& block) {
    if (slot == 0) {
      copies.emplace_back();
      slot = copies.size();
    }
    copies[slot - 1] = block;
  });
  blocks.add({{}, Memory::device, 100, kLeastMirrored - 1});
  const Blocks::LiveBlock large = blocks.add({{}, Memory::device, 1 << 20, kLeastMirrored});
  ASSERT_EQ(copies.size(), 1);
  EXPECT_FALSE(copies[0].ended);
  blocks.end(large, now());
  EXPECT_TRUE(copies[0].ended);
  blocks.forget(1 << 20, 1);
  EXPECT_EQ(copies[0].size, 0);
}

TEST_F(TrackerTest, WhatIsIssuedAgainBeforeTheEndIsToldStaysAlive) {
  add(Kind::stream, 1);
  allocate(100, 10);
  const uint64_t before = tracker_.next_serial();
  add(Kind::stream, 1);
  allocate(100, 10);
  tracker_.end(Kind::stream, 1, now(), before);
  tracker_.device.end_range(100, 1, now(), before);
  EXPECT_TRUE(alive(1));
  EXPECT_FALSE(tracker_.device.find(100)->ended);
}

TEST_F(TrackerTest, ABlockReplacesAllThatItOverlaps) {
  allocate(100, 10);
  allocate(110, 10);
  allocate(130, 10);
  allocate(105, 10);
  EXPECT_FALSE(tracker_.device.find(100));
  EXPECT_EQ(tracker_.device.find(114)->base, 105U);
  EXPECT_FALSE(tracker_.device.find(115));
  EXPECT_EQ(tracker_.device.size(), 2U);
}

TEST_F(TrackerTest, EndedThingsAreBoundedAndTheLatestKept) {
  const uint64_t last = 5 * kEndedKept;
  add(Kind::stream, last + 1);
  for (uint64_t handle = 1; handle <= last; ++handle) {
    add(Kind::event, handle);
    end(Kind::event, handle);
    allocate(handle * 8, 8);
    tracker_.device.end_range(handle * 8, 1, now(), tracker_.next_serial());
  }
  EXPECT_LE(tracker_.objects.size(), 2 * kEndedKept + 1);
  EXPECT_LE(tracker_.device.size(), 2 * kEndedKept);
  EXPECT_FALSE(alive(last - kEndedKept + 1));
  EXPECT_TRUE(alive(last + 1));
}

TEST_F(TrackerTest, ACaptureEndsWithItsContext) {
  tracker_.captures.begin(1, {{}, 100, std::make_shared<Graph>()});
  tracker_.captures.begin(2, {{}, 200, std::make_shared<Graph>()});
  end(Kind::context, 100);
  EXPECT_FALSE(tracker_.captures.holds(1));
  EXPECT_TRUE(tracker_.captures.holds(2));
  end(Kind::green_context, 200);
  EXPECT_FALSE(tracker_.captures.any());
}

TEST_F(TrackerTest, AStreamJoinsACaptureThroughAnEvent) {
  Captures& captures = tracker_.captures;
  captures.begin(1, {{}, 100, std::make_shared<Graph>()});
  captures.record(10, 1);
  captures.wait(2, 10);
  captures.wait(3, 11);
  EXPECT_TRUE(captures.holds(2));
  EXPECT_FALSE(captures.holds(3));
  captures.end(1);
  EXPECT_FALSE(captures.any());
}

}  // namespace
}  // namespace rollcage::tracker
