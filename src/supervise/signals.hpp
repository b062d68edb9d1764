#pragma once

#include <sys/types.h>

#include <functional>

#include "supervise/job_control.hpp"
#include "supervise/keeper.hpp"
#include "support/file.hpp"

namespace rollcage::supervise {

// Makes a signal that is sent to the supervisor act as if it had been sent to the program.
//
// The two share a process group, so the terminal is the program's as much as ever. A signal for the whole
// group (Ctrl-C, killpg) has therefore reached the program already and must not be passed on. Nothing in a
// signal says whom it was for, so an idle third member of the group, the witness, is asked whether it had it
// too.
class SignalRelay {
 public:
  // Blocks every signal from here on.
  explicit SignalRelay(const Keeper& keeper);
  ~SignalRelay();

  // For the program, between fork and exec: back to the signal state that the supervisor was started with.
  static void restore();

  // Readable when relay() has something to do, or a child has changed state.
  int descriptor() const { return signals_.get(); }
  // `before_stop` is given each SIGTERM and SIGINT first.
  void relay(JobControl& job, const std::function<void(int)>& before_stop);

 private:
  bool sent_to_group(int number) const;

  const Keeper& keeper_;
  support::Descriptor signals_;
  support::Descriptor witness_;
  pid_t witness_pid_ = 0;
};

}  // namespace rollcage::supervise
