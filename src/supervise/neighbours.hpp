#pragma once

#include <map>

#include "supervise/watched_process.hpp"

namespace rollcage::supervise {

// Under mpirun or srun each rank has a supervisor of its own. So that the ranks of a host are still compared
// as they run, the first supervisor to hear of a communicator takes a local socket named after it, and the
// others send it their ranks' recordings.
class Neighbours {
 public:
  struct Stranger {
    WatchedProcess process;
    std::string supervisor;
  };

  // One of our processes is about to join it.
  void meet(const std::string& communicator, const WatchedProcess& process, const std::string& supervisor);
  // Takes in those that have been sent.
  void look();
  const std::vector<Stranger>& strangers() const { return strangers_; }
  // Once none of our own processes is left to compare them with.
  void dismiss();

 private:
  std::map<std::string, support::Listener> listeners_;
  std::vector<Stranger> strangers_;
};

}  // namespace rollcage::supervise
