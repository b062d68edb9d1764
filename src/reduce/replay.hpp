#pragma once

#include <string>
#include <vector>

#include "compile/job.hpp"
#include "incident/reader.hpp"
#include "reduce/oracle.hpp"

namespace rollcage::reduce {

// The time limit of a run, where neither the user nor an incident gives one.
inline constexpr double kDefaultSeconds = 60;

// The compile of an incident, made safe to run on this machine.
struct Replay {
  incident::Stored stored;
  compile::Compiler recorded_compiler;
  compile::Job job;                   // with this machine's compiler
  std::vector<std::string> left_out;  // options not known to be harmless
  Failure recorded;                   // none if the compile did not fail, as after a repair
  double seconds = kDefaultSeconds;
  bool may_overrun = false;  // it has a huge name or string
  uint64_t memory = 0;       // 0: most of what is free

  // Sites and messages are not compared: they differ between builds of a compiler. After an overrun, the
  // layout of the heap decides between a fault and an abort, so either stands for the other.
  bool as_recorded(const Failure& failure) const;
};

// `library` may be empty.
support::Result<Replay> prepare_replay(const std::string& incident, const std::string& library);

// A job's inputs, headers and options as parts, and back again.
Specimen specimen_of(const compile::Job& job);
compile::Job job_with(const compile::Job& job, const Specimen& specimen);

// How many other layouts of the heap are worth asking job_oracle for.
inline constexpr int kOtherLayouts = 3;

// Runs the job with a specimen's parts, each time in a fresh worker. Headers go in folders under `scratch`.
Oracle job_oracle(const Replay& replay, const std::string& scratch);

}  // namespace rollcage::reduce
