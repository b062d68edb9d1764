#include "formats/gpu_dump.hpp"

#include <gtest/gtest.h>

#include "formats/small_dump.hpp"

namespace rollcage::formats {
namespace {

TEST(GpuDump, FindsTheLaneAndInstructionOfAFault) {
  const std::string bytes = small_dump();
  const auto dump = read_gpu_dump(bytes);
  ASSERT_TRUE(dump);
  ASSERT_EQ(dump->warps.size(), 1U);
  const DumpedWarp& warp = dump->warps[0];
  EXPECT_EQ(warp.grid, 7U);
  EXPECT_EQ(warp.block, (Index3{2, 0, 0}));
  EXPECT_EQ(warp.thread, (Index3{5, 0, 0}));
  EXPECT_EQ(warp.stack, std::vector<uint64_t>{0x1080});
  EXPECT_EQ(exception_name(warp.exception), "illegal address");
}

TEST(GpuDump, OneThatIsCutShortIsRefusedAndNoDamageInventsWarps) {
  const std::string bytes = small_dump();
  for (size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_FALSE(read_gpu_dump(bytes.substr(0, at)));
    std::string damaged = bytes;
    damaged[at] = '\xff';
    const auto dump = read_gpu_dump(damaged);
    EXPECT_TRUE(!dump || dump->warps.size() <= 1);
  }
}

}  // namespace
}  // namespace rollcage::formats
