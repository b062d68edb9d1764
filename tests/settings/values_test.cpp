#include "settings/values.hpp"

#include <gtest/gtest.h>

namespace rollcage::settings {

TEST(Values, Sizes) {
  EXPECT_EQ(*parse_size("4096"), 4096U);
  EXPECT_EQ(*parse_size("512M"), 512U << 20);
  EXPECT_EQ(*parse_size("1.5 GiB"), 3U << 29);
  EXPECT_EQ(*parse_size("2kb"), 2048U);
  for (const char* bad : {"", "-1", "G", "1X", "1,5G", "nan", "1e30"}) EXPECT_FALSE(parse_size(bad)) << bad;
}

TEST(Values, Seconds) {
  EXPECT_EQ(*parse_seconds("2.5"), 2.5);
  EXPECT_EQ(*parse_seconds("60s"), 60);
  for (const char* bad : {"", "-1", "2m", "inf", "1,5"}) EXPECT_FALSE(parse_seconds(bad)) << bad;
}

TEST(Values, SwitchesAndExitCodes) {
  EXPECT_TRUE(*parse_switch("Yes"));
  EXPECT_FALSE(*parse_switch("0"));
  EXPECT_EQ(parse_switch("maybe").error().message, "expected true or false, not 'maybe'");
  EXPECT_EQ(*parse_exit_code("255"), 255);
  EXPECT_FALSE(parse_exit_code("256"));
}

}  // namespace rollcage::settings
