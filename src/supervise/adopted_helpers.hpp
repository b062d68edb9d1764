#pragma once

#include <poll.h>

#include <map>
#include <vector>

#include "support/supervisor_link.hpp"

namespace rollcage::supervise {

// The helpers that the guard starts are orphans, and would stay zombies where the first process does not
// reap. The supervisor is a subreaper just while one is being started: the program's own orphans must still
// go where they would have gone, since many watch for their parent to become process 1.
class AdoptedHelpers {
 public:
  void begin(support::ReceivedRequest request);
  // Call look() when one of these is ready.
  void add_sources(std::vector<pollfd>& sources) const;
  void look();

  void collected(pid_t child) { owners_.erase(child); }
  // At the end: collects the helpers of processes that have ended, which are on their way out.
  void collect_leaving();

 private:
  std::vector<support::ReceivedRequest> starting_;
  std::map<pid_t, pid_t> owners_;  // by helper
};

}  // namespace rollcage::supervise
