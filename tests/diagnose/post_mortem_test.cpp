#include "diagnose/post_mortem.hpp"

#include <gtest/gtest.h>

#include "recorder/store.hpp"
#include "recorder/writer.hpp"

namespace rollcage::diagnose {

// As for a grandchild on a kernel that tells only parents how a process ended.
TEST(PostMortem, WithNoStatusOnlyACallInFlightIsReported) {
  using recorder::Role;
  const Death death{.pid = 12};
  recorder::Writer& writer = recorder::Writer::of_this_thread();
  recorder::CallRecord& call = writer.begin(recorder::intern_entry("cuWait", "", Role::wait), Role::wait, 0);

  const auto finding = post_mortem(death, recorder::own_recording());
  ASSERT_TRUE(finding);
  EXPECT_EQ(finding->message, "process 12 ended without calling exit during cuWait");
  EXPECT_TRUE(finding->details[0].text.starts_with("cannot be known"));

  writer.end(call, Role::wait);
  EXPECT_FALSE(post_mortem(death, recorder::own_recording()));
}

}  // namespace rollcage::diagnose
