#pragma once

#include <memory>
#include <optional>

#include "recorder/layout.hpp"
#include "support/supervisor_link.hpp"

namespace rollcage::supervise {

// A process of the program that has called CUDA, at any depth of fork and exec.
class WatchedProcess {
 public:
  // Nothing if what was offered is no recording of this build's.
  static std::optional<WatchedProcess> adopt(support::ReceivedRequest offer);

  pid_t pid() const { return pid_; }
  const recorder::Recording& recording() const { return *recording_; }

  int recording_descriptor() const { return file_.get(); }
  // Whether all has been said of it, though it is still in the list.
  bool is_finished() const { return is_finished_; }
  void mark_finished() { is_finished_ = true; }

  // Readable once it has ended; -1 on a kernel with no pidfd.
  int descriptor() const { return process_.get(); }
  bool has_ended() const;
  // By exec or by ending, either of which leaves its calls in flight.
  bool has_left_its_recording();

  // Tells it that the error which it is about to get is our doing. Returns whether it had been told already.
  bool mark_timed_out() { return recording_->timed_out.exchange(1) != 0; }

  // How it ended, as waitpid would say, though it is not our child. Before Linux 6.15 that can be had only
  // until its parent has collected it.
  std::optional<int> status() const;

 private:
  struct Unmap {
    void operator()(recorder::Recording* recording) const;
  };

  pid_t pid_ = 0;
  bool left_recording_ = false;
  bool is_finished_ = false;
  support::Descriptor file_;
  support::Descriptor process_;
  std::unique_ptr<recorder::Recording, Unmap> recording_;
};

}  // namespace rollcage::supervise
