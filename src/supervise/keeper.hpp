#pragma once

#include <sys/types.h>

#include "support/file.hpp"

namespace rollcage::supervise {

// An idle process outside the supervisor's process group, which acts when the supervisor cannot: it ends the
// program if the supervisor is killed, and wakes a supervisor that stopped with the program once that runs
// again.
class Keeper {
 public:
  // Make it before any other descriptor is opened.
  Keeper();
  Keeper(const Keeper&) = delete;
  ~Keeper() { dismiss(); }

  void keep(pid_t program) const { tell(program); }
  // Call as soon as the program has been collected, since its id may be used again.
  void dismiss();

  void stopping() const { tell(kStopping); }
  void continued() const { tell(kContinued); }
  // For a member of the supervisor's group that has outlived it: the kill was not for the whole group.
  void group_survived() const { tell(kGroupSurvived); }

  pid_t pid() const { return pid_; }

 private:
  enum News : int { kStopping = -1, kContinued = -2, kGroupSurvived = -3 };

  void tell(int news) const;
  [[noreturn]] static void run(int socket, pid_t supervisor, bool leads_group);

  support::Descriptor socket_;
  pid_t pid_ = 0;
};

// Kills and collects a child of the supervisor's own, unless that has been collected already.
void end_child(pid_t child);

}  // namespace rollcage::supervise
