#include "rules/launches.hpp"

#include "rules/fixture.hpp"

namespace rollcage::rules {
namespace {

class LaunchRules : public RulesTest {
 protected:
  LaunchRules() {
    queries_.device_attribute = [](CUdevice_attribute which, CUdevice) {
      return which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 132 : 2048;
    };
    queries_.kernel_attribute = [this](CUfunction_attribute which, uint64_t, bool) {
      return which == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES ? frame_ : 256;
    };
    queries_.resident_blocks = [](uint64_t, uint64_t, uint64_t shared_bytes) {
      return uint64_t{shared_bytes ? 0U : 8U};
    };
  }
  std::string after(CUresult result, const LaunchShape& shape = {{1, 1, 1}, {1, 1, 1}}) {
    return rule_of(explain_launch({"launch", "scale"}, shape, result, queries_));
  }

  uint64_t frame_ = 0;
};

TEST_F(LaunchRules, AShapeIsHeldToTheLimitsOfTheDeviceAndTheKernel) {
  EXPECT_EQ(after(CUDA_ERROR_INVALID_VALUE, {{2048, 1, 1}, {16, 16, 1}, 256}), "");
  EXPECT_EQ(after(CUDA_ERROR_INVALID_VALUE, {{2049, 1, 1}, {1, 1, 1}}), "launch-dimensions");
  EXPECT_EQ(after(CUDA_ERROR_INVALID_VALUE, {{1, 0, 1}, {1, 1, 1}}), "launch-dimensions");
  EXPECT_EQ(after(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, {{1, 1, 1}, {16, 17, 1}}), "launch-dimensions");
  EXPECT_EQ(after(CUDA_ERROR_INVALID_VALUE, {{1, 1, 1}, {1, 1, 1}, 257}), "shared-memory-limit");
}

TEST_F(LaunchRules, AFrameIsBlamedOnlyIfItIsWhatDoesNotFit) {
  frame_ = 400 << 10;
  EXPECT_EQ(after(CUDA_ERROR_OUT_OF_MEMORY), "local-memory-too-large");
  frame_ = 1024;
  queries_.free_memory = [] { return 0; };
  EXPECT_EQ(after(CUDA_ERROR_OUT_OF_MEMORY), "");
}

TEST_F(LaunchRules, ACooperativeGridMustBeResident) {
  EXPECT_EQ(after(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE), "cooperative-grid-too-large");
  EXPECT_EQ(std::get<uint64_t>(largest_cooperative_grid({}, {{1, 1, 1}, {256, 1, 1}}, queries_)), 8 * 132);
  EXPECT_EQ(std::get<Finding>(largest_cooperative_grid({}, {{1, 1, 1}, {256, 1, 1}, 64}, queries_)).rule,
            "cooperative-grid-too-large");
  queries_.resident_blocks = [](uint64_t, uint64_t, uint64_t) { return CUDA_ERROR_ILLEGAL_ADDRESS; };
  EXPECT_EQ(std::get<CUresult>(largest_cooperative_grid({}, {{1, 1, 1}, {256, 1, 1}}, queries_)),
            CUDA_ERROR_ILLEGAL_ADDRESS);
}

}  // namespace
}  // namespace rollcage::rules
