#include "tracker/thread_cache.hpp"

#include <gtest/gtest.h>

namespace rollcage::tracker {
namespace {

class ThreadCacheTest : public testing::Test {
 protected:
  void allocate(uint64_t base, uint64_t size) {
    tracker_->device.add({tracker_->begin_life({}), Memory::device, base, size, kContext});
  }
  bool is_live(uint64_t address) { return thread_->is_live_device_memory(address); }
  void add_kernel(uint64_t handle) {
    tracker_->objects.add({tracker_->begin_life({}), Kind::function, handle});
  }
  const ThreadCache::LiveHandle* kernel(uint64_t handle) {
    return thread_->find_live(Kind::function, handle);
  }

  static constexpr uint64_t kContext = 1;
  static constexpr uint64_t kBase = 0x7f00'0000'0000;
  static constexpr uint64_t kPage = LivePages::kSize;
  std::unique_ptr<Tracker> tracker_ = std::make_unique<Tracker>();
  std::unique_ptr<ThreadCache> thread_ = std::make_unique<ThreadCache>(*tracker_);
};

TEST_F(ThreadCacheTest, OneArrayVouchesForItsPageAndNoOther) {
  allocate(kBase, kPage);
  EXPECT_FALSE(thread_->is_known_live(kBase + 512));
  EXPECT_TRUE(is_live(kBase));
  EXPECT_TRUE(thread_->is_known_live(kBase + kPage - 1));
  EXPECT_FALSE(is_live(kBase + kPage));
  EXPECT_FALSE(is_live(kBase - 1));
  for (int bit = 21; bit < 64; ++bit) EXPECT_FALSE(is_live(kBase ^ uint64_t{1} << bit)) << bit;
}

TEST_F(ThreadCacheTest, APageThatABlockFillsInPartIsNotVouchedFor) {
  allocate(kBase + 512, 3 * kPage);
  for (uint64_t page = 0; page < 3; ++page) EXPECT_TRUE(is_live(kBase + page * kPage + 512));
  EXPECT_TRUE(is_live(kBase + 3 * kPage + 511));
  EXPECT_FALSE(is_live(kBase + 511));
  EXPECT_FALSE(is_live(kBase + 3 * kPage + 512));
}

TEST_F(ThreadCacheTest, PagesEndWithTheirBlockHoweverThatEnds) {
  Blocks& blocks = tracker_->device;
  const std::function<void()> endings[] = {
      [&] { blocks.end(thread_->find_live(kBase + 512), {}); },
      [&] { blocks.end_range(kBase + kPage, 1, {}, UINT64_MAX); },
      [&] { blocks.end_owned(kContext, {}, UINT64_MAX); },
      [&] { blocks.forget(kBase + 512, 1); },
      [&] { allocate(kBase + 512, 64); },
  };
  for (const auto& end : endings) {
    allocate(kBase + 512, 5 * kPage - 512);
    for (uint64_t page = 1; page < 5; ++page) EXPECT_TRUE(is_live(kBase + page * kPage));
    end();
    for (uint64_t page = 1; page < 5; ++page) EXPECT_FALSE(is_live(kBase + page * kPage)) << &end - endings;
  }
}

TEST_F(ThreadCacheTest, AHundredKernelsInTurnAreAllRemembered) {
  std::vector<uint64_t> handles;
  for (uint64_t index = 1; index <= 100; ++index) handles.push_back(kBase + 16 * index * index);
  for (const uint64_t handle : handles) add_kernel(handle);
  for (const uint64_t handle : handles) kernel(handle)->loaded_in_context = handle;
  for (const uint64_t handle : handles) EXPECT_EQ(kernel(handle)->loaded_in_context, handle);
}

TEST_F(ThreadCacheTest, MoreKernelsThanFitAreNotConfused) {
  for (uint64_t handle = 16; handle < 16'000; handle += 16) add_kernel(handle);
  for (int round = 0; round < 2; ++round) {
    for (uint64_t handle = 16; handle < 16'000; handle += 16) {
      EXPECT_EQ(kernel(handle)->handle, handle);
      EXPECT_EQ(kernel(handle + 8), nullptr);
    }
  }
  tracker_->end(Kind::function, 15'984, {}, tracker_->next_serial());
  EXPECT_EQ(kernel(15'984), nullptr);
}

}  // namespace
}  // namespace rollcage::tracker
