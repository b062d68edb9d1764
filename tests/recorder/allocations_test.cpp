#include <gtest/gtest.h>

#include "recorder/reader.hpp"
#include "recorder/store.hpp"

namespace rollcage::recorder {

TEST(Allocations, ABlockKeepsItsRecordUntilItIsForgotten) {
  const Reader reader(own_recording());
  uint32_t first = 0;
  uint32_t second = 0;
  record_allocation(first, {.base = 100, .size = 10});
  record_allocation(second, {.base = 200, .size = 10});
  record_allocation(first, {.base = 100, .size = 10, .ended = 1});
  ASSERT_EQ(reader.allocations().size(), 2);
  EXPECT_EQ(reader.allocations()[0].ended, 1);
  record_allocation(first, {.base = 100});
  ASSERT_EQ(reader.allocations().size(), 1);
  EXPECT_EQ(reader.allocations()[0].base, 200);
}

}  // namespace rollcage::recorder
