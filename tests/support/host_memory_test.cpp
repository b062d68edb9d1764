#include "support/host_memory.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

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

TEST_P(HostMemory, ATrialPassesOnlyWhatIsWholeAndChangesNothing) {
  const auto passes = [&](uint64_t offset, uint64_t size, Access access) {
    const bool passed = passes_trial(reinterpret_cast<uint64_t>(memory_) + offset, size, access);
    EXPECT_TRUE(!passed || reach_from(offset, size, access).whole());
    return passed;
  };
  std::memset(memory_, 0x5a, 2 * kPageSize);
  mprotect(memory_ + 2 * kPageSize, kPageSize, PROT_READ);
  munmap(memory_ + 3 * kPageSize, kPageSize);
  EXPECT_TRUE(passes(1, 2 * kPageSize - 1, Access::write));
  EXPECT_FALSE(passes(2 * kPageSize - 1, 2, Access::write));
  EXPECT_TRUE(passes(kPageSize, 2 * kPageSize, Access::read));
  EXPECT_FALSE(passes(3 * kPageSize - 1, 2, Access::read));
  EXPECT_FALSE(passes(4 * kPageSize - 1, 2, Access::read));
  EXPECT_FALSE(passes(3 * kPageSize - 1, kPageSize + 2, Access::read));  // a hole between two sound pages
  EXPECT_FALSE(passes(16, UINT64_MAX, Access::read));
  EXPECT_EQ(std::string_view(memory_, 2 * kPageSize).find_first_not_of('\x5a'), std::string_view::npos);
}

INSTANTIATE_TEST_SUITE_P(Methods, HostMemory, testing::Values(reach, reach_by_sampling));

}  // namespace
}  // namespace rollcage::support
