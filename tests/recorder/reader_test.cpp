#include "recorder/reader.hpp"

#include <gtest/gtest.h>

#include <cstring>

#include "recorder/store.hpp"

namespace rollcage::recorder {

TEST(Reader, ScribbledSizeYieldsOnlyALimitedItem) {
  const std::string longest(16 << 10, 'x');
  note_fact("whole", longest);
  note_fact("cut", longest + "y");
  EXPECT_EQ(Reader(own_recording()).facts(), (NamedValues{{"whole", longest}, {"cut", longest}}));

  const Ref stack = intern("a stack");
  const uint64_t size = Recording::kArenaSize / 2;
  std::memcpy(own_recording().arena + stack, &size, sizeof size);
  findings::Site site{site_id(stack, 0)};
  Reader(own_recording()).expand(site);
  EXPECT_EQ(site.python.size(), longest.size() / sizeof(PythonFrameRecord));
}

}  // namespace rollcage::recorder
