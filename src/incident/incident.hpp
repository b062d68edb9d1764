#pragma once

#include <optional>
#include <string>
#include <vector>

#include "findings/finding.hpp"
#include "recorder/reader.hpp"

// An incident: a finding with all that is needed to understand it elsewhere. docs/incidents.md has the
// format.
namespace rollcage::incident {

constexpr int kFormat = 1;

struct Process {
  int pid = 0;
  std::string host;
  std::string program;
  std::optional<int> rank;
  std::string test;  // what pytest was running, in this process or in the one that started it
};

struct PastCall {
  double seconds_before = 0;  // from its start to the finding
  double duration = 0;        // 0 where it was not measured
  int thread = 0;
  std::string name;
  std::string kernel;
  std::string short_kernel;  // its shown name, if that differs
  recorder::NamedValues arguments;
  uint64_t stream = 0;
  std::string result;  // "ok", "in flight", or the name of the error
  uint64_t count = 1;
  findings::Site at;
  bool releases = false;  // it ends what it is given
  bool culprit = false;   // it launched the finding's culprit
};

// A further file, such as a compile's input. Its name has no folder in it.
struct File {
  std::string name;
  std::string bytes;
};

struct Incident {
  findings::Finding finding;
  double time = 0;     // seconds since 1970
  uint64_t count = 1;  // with its repeats
  Process process;
  std::vector<PastCall> calls;  // oldest first
  recorder::NamedValues versions;
  std::vector<File> files;
  std::string cause;       // the name of the incident that it is a consequence of, beside it
  bool is_of_job = false;  // a verdict, which is never counted in another job's. This is not stored
};

// What pytest is running here; empty if nothing.
std::string current_test();

double seconds_since_1970();

// Gathers the recent calls and versions of process `pid` from its recording, and turns every site id into
// frames.
Incident assemble(findings::Finding finding, const recorder::Reader& recording, int pid);

}  // namespace rollcage::incident
