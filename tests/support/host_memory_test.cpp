#include "support/host_memory.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/process.hpp"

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
  for (const int descriptor : open_descriptors())
    if (descriptor > STDERR_FILENO) close(descriptor);
  mprotect(memory_, kPageSize, PROT_NONE);
  EXPECT_EQ(reach_from(0, 1, Access::read).obstacle, Obstacle::no_access);
}

TEST(ShortRange, IsReadableOnlyIfEachOfItsPagesIs) {
  void* memory = mmap(nullptr, 4 * kPageSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto start = reinterpret_cast<uint64_t>(memory) + kPageSize;
  const uint64_t end = start + 2 * kPageSize;
  mprotect(memory, kPageSize, PROT_NONE);
  mprotect(reinterpret_cast<void*>(end), kPageSize, PROT_NONE);
  for (const uint64_t border : {start, start + kPageSize, end}) {
    for (uint64_t first = border - 9; first < border + 9; ++first) {
      for (const uint64_t size : {uint64_t{8}, uint64_t{9}, kPageSize, kPageSize + 1, 2 * kPageSize}) {
        const bool is_short = (first + size - 1) / kPageSize - first / kPageSize < 2;
        EXPECT_EQ(is_short_and_readable(first, size), is_short && first >= start && first + size <= end)
            << static_cast<int64_t>(first - start) << " " << size;
      }
    }
  }
  EXPECT_FALSE(is_short_and_readable(0, 8));
  munmap(memory, 4 * kPageSize);
}

TEST(ShortRange, LeavesErrnoAlone) {
  const uint64_t word = 0;
  errno = ENOENT;
  const bool readable = is_short_and_readable(reinterpret_cast<uint64_t>(&word), sizeof word);
  EXPECT_EQ(errno, ENOENT);
  EXPECT_TRUE(readable);
}

INSTANTIATE_TEST_SUITE_P(Methods, HostMemory, testing::Values(reach, reach_by_sampling));

}  // namespace
}  // namespace rollcage::support
