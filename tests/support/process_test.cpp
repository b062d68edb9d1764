#include "support/process.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace rollcage::support {

TEST(Helper, TalksOverItsSocketAndIsNoChildOfOurs) {
  const auto helper = start_helper({"/bin/cat"});
  ASSERT_TRUE(helper);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG | __WALL), -1);
  ASSERT_TRUE(write_all(helper->get(), "echo"));
  shutdown(helper->get(), SHUT_WR);
  EXPECT_EQ(*read_all(helper->get()), "echo");
}

TEST(Helper, MissingProgramIsNamed) {
  EXPECT_EQ(start_helper({"/no/such"}).error().message, "cannot start /no/such: No such file or directory");
}

TEST(Helper, InheritsNoOtherDescriptor) {
  const Descriptor inheritable(fcntl(STDERR_FILENO, F_DUPFD, 77));
  const std::string probe = "test -e /proc/self/fd/" + std::to_string(inheritable.get()) + "; echo $?";
  EXPECT_EQ(*ask_helper({"/bin/sh", "-c", probe}, ""), "1\n");
}

TEST(SignalName, IsTheShellsOrElseANumber) {
  EXPECT_EQ(signal_name(SIGHUP), "SIGHUP");
  EXPECT_EQ(signal_name(SIGSEGV), "SIGSEGV");
  EXPECT_EQ(signal_name(SIGSYS), "SIGSYS");
  EXPECT_EQ(signal_name(0), "signal 0");
  EXPECT_EQ(signal_name(SIGSYS + 1), "signal 32");
}

TEST(WriteAll, ClosedPeerIsAnErrorAndNoSignal) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  close(ends[0]);
  EXPECT_EQ(write_all(Descriptor(ends[1]).get(), "x").error().message, "cannot write: Broken pipe");
}

}  // namespace rollcage::support
