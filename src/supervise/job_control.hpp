#pragma once

#include <sys/types.h>

#include <optional>

#include "supervise/keeper.hpp"
#include "supervise/key_forwarder.hpp"
#include "support/file.hpp"

namespace rollcage::supervise {

// Makes the supervisor's shell see the job that it would have seen.
//
// A shell starts each job as the leader of a process group, so `setpgrp()` changes nothing for a bare
// program. Here the supervisor is that leader, and the call takes the program out of the group that has the
// terminal and gets the job's signals. Its new group is then given both.
class JobControl {
 public:
  JobControl(pid_t program, const Keeper& keeper);
  JobControl(const JobControl&) = delete;
  ~JobControl() { take_terminal_back(); }

  pid_t program() const { return program_; }
  // Whether what this process sends has reached the program already.
  bool is_forwarder(pid_t sender) const { return sender != 0 && forwarder_ && sender == forwarder_->pid(); }

  // Nothing announces a change of group, so while there is a terminal, call look() a few times a second.
  bool has_terminal() const { return static_cast<bool>(terminal_); }
  void look();

  // Call for a signal that was sent to the supervisor's whole group.
  void follow_group_signal(int number);
  // Call when the program has stopped. The supervisor stops too, until either is continued.
  void follow_stop(int number);

 private:
  bool has_own_group() const;
  bool give_terminal();
  bool take_terminal_back();

  pid_t program_;
  const Keeper& keeper_;
  bool leads_group_;
  support::Descriptor terminal_;
  std::optional<KeyForwarder> forwarder_;
  bool pipeline_wants_terminal_ = false;
};

}  // namespace rollcage::supervise
