#include "runtime/launch_gate.hpp"

#include <gtest/gtest.h>

namespace rollcage::runtime::detail {
namespace {

TEST(HostGate, OnlyOtherThreadsWaitForALaunch) {
  LaunchGate gate;
  LaunchGate::Pass pass(gate);
  ASSERT_TRUE(pass.enter());
  gate.wait_for_launch();  // as when a signal handler calls exit()

  std::atomic<bool> left = false;
  std::atomic<bool> turned_away = false;
  const std::jthread other([&] {
    EXPECT_FALSE(LaunchGate::Pass(gate).enter());
    turned_away = true;
    gate.wait_for_launch();
    EXPECT_TRUE(left);
  });
  while (!turned_away) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  left = true;
  pass.leave();
}

}  // namespace
}  // namespace rollcage::runtime::detail
