#include <gtest/gtest.h>

#include "tracker/thread_cache.hpp"

namespace rollcage::tracker {
namespace {

class LaunchPlanTest : public testing::Test {
 protected:
  // A kernel whose image is not read until a question arises.
  std::shared_ptr<KernelFacts> load(uint32_t name, uint32_t parameters = 2) {
    auto kernel = std::make_shared<KernelFacts>("k", std::make_shared<ImageFacts>(Signatures()));
    KernelFacts::Description description{"k"};
    description.parameters.emplace();
    for (uint32_t index = 0; index < parameters; ++index) description.parameters->emplace_back(8 * index, 8);
    kernel->prepare(description, false, [&](const std::string&) { return name; });
    kernel->was_launched = true;
    tracker_.objects.add({tracker_.begin_life({}), Kind::function, kHandle, 0, 0, false, kernel});
    return kernel;
  }
  const LaunchPlan* plan() { return thread_->plan_of(kHandle); }

  static constexpr uint64_t kHandle = 0x7000;
  Tracker tracker_;
  std::unique_ptr<ThreadCache> thread_ = std::make_unique<ThreadCache>(tracker_);
};

TEST_F(LaunchPlanTest, AKernelHasNoneBeforeItsFirstLaunchOrAfterItsEnd) {
  const auto kernel = load(1);
  kernel->was_launched = false;
  EXPECT_EQ(plan(), nullptr);
  kernel->was_launched = true;
  EXPECT_NE(plan(), nullptr);
  tracker_.end(Kind::function, kHandle, {}, tracker_.next_serial());
  EXPECT_EQ(plan(), nullptr);
}

TEST_F(LaunchPlanTest, AnotherKernelAtTheSameHandleHasItsOwn) {
  load(1);
  EXPECT_EQ(plan()->recorded_name(), 1);
  load(2, 3);
  EXPECT_EQ(plan()->recorded_name(), 2);
  EXPECT_EQ(plan()->parameters().size(), 3);
}

TEST_F(LaunchPlanTest, ItFollowsWhatIsLearnedOfTheKernelLater) {
  const auto kernel = load(1);
  EXPECT_EQ(plan()->dereferenced_if_known(), nullptr);
  kernel->dereferenced();
  EXPECT_NE(plan()->dereferenced_if_known(), nullptr);
}

TEST_F(LaunchPlanTest, ItLeavesTooManyParametersToTheFacts) {
  load(1, LaunchPlan::kMostParameters);
  EXPECT_TRUE(plan()->has_parameters);
  load(1, LaunchPlan::kMostParameters + 1);
  EXPECT_FALSE(plan()->has_parameters);
}

}  // namespace
}  // namespace rollcage::tracker
