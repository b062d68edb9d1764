#pragma once

#include <sys/types.h>

namespace rollcage::supervise {

// The terminal signals one process group. While that is the program's own, this idle member of it passes
// Ctrl-C, Ctrl-\ and a change of size on to the supervisor's group, which holds the rest of the pipeline.
class KeyForwarder {
 public:
  explicit KeyForwarder(pid_t program_group);
  KeyForwarder(const KeyForwarder&) = delete;
  // Waits until what it has been sent is passed on.
  ~KeyForwarder();

  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

}  // namespace rollcage::supervise
