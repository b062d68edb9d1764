#pragma once

#include <map>

#include "diagnose/callbacks.hpp"
#include "diagnose/running.hpp"
#include "findings/finding.hpp"

namespace rollcage::diagnose {

// What the GPU and the driver's threads have been seen to run for one process, over several looks.
class Progress {
 public:
  void look(const recorder::Reader& recording, const ReadWord& read, int pid);

  // Lists what was running at the last look. The one launch or callback that the stuck call waits for, and
  // that has run for much of those `seconds`, is the culprit. Else returns why that cannot be said, and adds
  // nothing.
  support::Result<> add_to(findings::Finding& finding, const recorder::Reader& recording,
                           const recorder::RecordedCall& stuck, double seconds) const;
  // For a callback that has run for much of the wait. The second asks for proof, and that the call waits for
  // no kernel that has.
  bool may_wait_for_callback(const recorder::Reader& recording, const recorder::RecordedCall& stuck,
                             double seconds) const;
  bool is_held_by_callback(const recorder::Reader& recording, const recorder::RecordedCall& stuck,
                           double seconds) const;
  // For a process that has died, if anything was seen to be running after that tick.
  void add_last_seen(findings::Finding& finding, const recorder::Reader& recording, uint64_t since) const;

  // The symbols of the kernels that were running; an empty one stands for any.
  std::vector<std::string> kernels() const;

 private:
  std::vector<const RunningCallback*> long_callbacks(double seconds) const;
  std::vector<const recorder::RecordedCall*> awaited_launches(const recorder::Reader& recording,
                                                              const recorder::RecordedCall& stuck,
                                                              double seconds) const;
  const RunningCallback* awaited_callback(const recorder::Reader& recording,
                                          const recorder::RecordedCall& stuck, double seconds) const;

  std::vector<RunningCallback> callbacks_;
  Running running_;  // at the last look that could be believed
  uint64_t seen_ = 0;
  std::string doubt_ = "the GPU has not been looked at";
  std::map<uint64_t, uint64_t> first_seen_;  // by the tick of the launch
};

}  // namespace rollcage::diagnose
