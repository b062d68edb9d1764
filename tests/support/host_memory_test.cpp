#include "support/host_memory.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

namespace rollcage::support {
namespace {

using Obstacle = Reach::Obstacle;

// The method of new kernels and that of old ones must agree.
class HostMemory : public testing::TestWithParam<Reach (*)(uint64_t, uint64_t, Access)> {
 protected:
  static constexpr uint64_t kSize = 32 << 20;

  void TearDown() override { munmap(memory_, kSize); }
  Reach reach_from(uint64_t offset, uint64_t size, Access access) const {
    return GetParam()(reinterpret_cast<uint64_t>(memory_) + offset, size, access);
  }

  char* memory_ =
      static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_P(HostMemory, FindsAHoleOfOnePage) {
  munmap(memory_ + 1001 * kPageSize, kPageSize);
  const Reach found = reach_from(1, kSize - 1, Access::read);
  EXPECT_EQ(found.obstacle, Obstacle::unmapped);
  EXPECT_EQ(found.bytes, 1001 * kPageSize - 1);
  EXPECT_TRUE(reach_from(1, found.bytes, Access::write).whole());
}

TEST_P(HostMemory, TellsReadingFromWriting) {
  mprotect(memory_ + kSize - kPageSize, kPageSize, PROT_READ);
  EXPECT_TRUE(reach_from(0, kSize, Access::read).whole());
  EXPECT_EQ(reach_from(0, kSize, Access::write).obstacle, Obstacle::read_only);
}

TEST_P(HostMemory, ASizeThatWrapsIsNotWhole) {
  EXPECT_FALSE(reach_from(0, UINT64_MAX, Access::read).whole());
}

TEST_P(HostMemory, SurvivesTheProgramClosingOurDescriptor) {
  EXPECT_TRUE(reach_from(0, 1, Access::read).whole());
  closefrom(3);
  mprotect(memory_, kPageSize, PROT_NONE);
  EXPECT_EQ(reach_from(0, 1, Access::read).obstacle, Obstacle::no_access);
}

INSTANTIATE_TEST_SUITE_P(Methods, HostMemory, testing::Values(reach, reach_by_sampling));

}  // namespace
}  // namespace rollcage::support
