#pragma once

#include <list>

#include "fence/checker.hpp"
#include "fence/ledger.hpp"

namespace rollcage::fence {

// Has the Checker look at slots, in the order of a stream, and works out what its answers mean. It is for one
// context, which must be current, and for one thread at a time.
class Sweeper {
 public:
  struct Task {
    enum class Kind : uint8_t {
      prepare,  // fills the slack
      check,    // the slack
      retire,   // the same for a freed array, which also has its fingerprint taken
      release,  // compares that
    };

    Task(Kind what, Slot& of, uint64_t finished_before = 0)
        : kind(what), slot(&of), array(of.array), covered(finished_before) {}

    Kind kind;
    Slot* slot;
    std::shared_ptr<Array> array;
    uint64_t covered;  // the array's launches before this tick have finished
  };

  Sweeper(Ledger& ledger, const Host& host) : ledger_(ledger), host_(host) {}

  bool load(uint64_t context);
  // One that waits for nothing of the program's.
  const Stream& own_stream() const { return own_; }

  void queue(const Stream& stream, std::span<const Task> tasks);
  // Takes in the answers that have come.
  void collect(Damages& damages);
  // The same, and waits that long for those of our own stream.
  void await(double seconds, Damages& damages);
  // The first failure of the driver's. Nothing is swept after it.
  CUresult failure() const { return failure_; }

 private:
  struct Sweep {
    Stream stream;
    uint64_t queued;
    Checker::Run run;
    std::vector<Task> tasks;
  };

  void launch(const Stream& stream, std::span<const Task> tasks, std::span<const Checker::Job> jobs);
  void judge(const Sweep& sweep, Damages& damages);
  tracker::Damage damage_to(const Task& task, tracker::Damage::Place place, uint64_t found_at) const;

  Ledger& ledger_;
  const Host& host_;
  Checker checker_;
  Stream own_;
  std::list<Sweep> sweeps_;
  CUresult failure_ = CUDA_SUCCESS;
};

}  // namespace rollcage::fence
