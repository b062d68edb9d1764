#pragma once

#include <optional>
#include <string>
#include <vector>

#include "findings/finding.hpp"

// What a job's processes are doing, as values that need neither their recordings nor their hosts' clocks.
namespace rollcage::diagnose::job {

using findings::Site;

// NCCL's calls of one shape from one line.
struct Call {
  std::string name;
  std::string type;
  std::string reduction;
  uint64_t count = 0;
  int root = -1;
  unsigned element_bytes = 0;
  uint64_t signature = 0;  // as in the recording
  bool in_graph = false;
  Site at;
};

// One member's part in a communicator's collectives, or in what one of its members sends to another.
struct Channel {
  bool is_transfer() const { return peer >= 0; }
  // The number of the call after the last of `recent`, which a running process may have passed.
  uint64_t known_until() const { return first + recent.size(); }

  uint64_t communicator = 0;
  int size = 0;     // 0, and the member -1, until NCCL has said
  int member = -1;  // its rank in the communicator
  int peer = -1;
  bool sends = false;
  bool ended = false;
  uint64_t count = 0;  // of its calls. A communicator's making is collective 0
  double age = 0;      // of the last
  uint64_t first = 0;
  uint64_t digest = 0;           // of the calls before `first`
  std::vector<uint32_t> recent;  // places in the view's calls
};

struct Thread {
  int id = 0;
  std::string name;
  Site at;           // where it is now. With no Python frames, where its call was made
  std::string call;  // in flight
  double seconds = 0;
  bool compiles = false;
};

struct Note {
  std::string text;
  Site at;
};

struct Holding {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  Site at;
};

struct View {
  enum class State : uint8_t { running, stopped, exited, failed, ended_on_request };
  enum class Awaits : uint8_t { unknown, nccl, other_kernel };

  bool has_ended() const { return state >= State::exited; }
  // The same in all views of one process.
  std::string identity() const { return supervisor + "/" + std::to_string(pid); }
  // Its latest call of NCCL's, or null.
  const Channel* latest_channel() const;
  // Null if that call is no longer known.
  const Call* call_at(const Channel& channel, uint64_t number) const;
  std::vector<Site*> sites();

  std::string host;
  int pid = 0;
  std::string program;
  std::optional<int> rank;
  int job_size = 0;        // in ranks, if its launcher has said
  bool is_helper = false;  // it has its rank from its parent, as a data loader's worker does
  std::string job;         // as its launcher calls it
  std::string supervisor;  // the name of that one's socket
  State state = State::running;
  uint64_t seen_from = 0;  // these two are ticks of its supervisor's
  uint64_t ended_at = 0;
  std::string ending;  // "was killed by SIGKILL"

  std::vector<Thread>
      threads;  // the one that drives the GPU first. Once it has ended, as they were last seen
  Note last_call;
  double waited = 0;  // by its longest wait for the GPU or in NCCL
  Awaits awaits = Awaits::unknown;
  std::vector<Note> running;  // kernels
  uint64_t queued = 0;
  std::string gpu_doubt;        // why those are not known
  std::vector<Holding> memory;  // the largest first
  std::vector<Note> findings;

  bool lacks_calls = false;
  std::vector<Call> calls;
  std::vector<Channel> channels;
};

// How views travel between supervisors, and to `rollcage status`. Nothing is read from a text of another
// version's.
std::string to_bytes(std::vector<View> views);
std::vector<View> views_from(std::string_view bytes);

}  // namespace rollcage::diagnose::job
