#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "findings/rule.hpp"

namespace rollcage::findings {

struct Frame {
  std::string function;
  std::string file;
  int line = 0;
  std::string module;   // native frames: the binary
  uint64_t offset = 0;  // and the address in it, as addr2line takes it
  bool user = false;    // the user's own code, as against a framework's or the system's
};

// Where a call was made. Rules know only `id`, the recorder's cheap name for a call site; the frames,
// innermost first, are filled in when a finding is published.
struct Site {
  uint64_t id = 0;
  std::vector<Frame> python;
  std::vector<Frame> native;

  // The one frame to show: the innermost of the user's own, Python before native. Null if there are none.
  const Frame* headline() const;
};

// One labelled line of evidence. With a site it reads "TEXT at solver.py:31 in setup".
struct Detail {
  // What it is, for the code that treats some differently. Labels and texts are only for people.
  enum class Kind : uint8_t {
    evidence,
    kernel,      // the text is its shown name
    created,     // the making of the finding's object
    ended,       // and its end
    crash_site,  // in a compiler
    of_inputs,   // it describes a compile's inputs, and does not hold once they are reduced
    reduced,     // how they were
    background,  // an earlier call, which is no suspect
    noticed,     // the innocent call that met the error. It stands in for the finding's `at` row
  };

  std::string label;  // at most 10 characters
  std::string text;   // may have several lines
  Site site;
  Kind kind = Kind::evidence;
  std::string call;  // that created or ended the object; empty if that was not seen
  // The bytes that it held at even steps, over the finding's `history_seconds`.
  std::vector<uint64_t> history;
};

// How a compile or a process failed, so that replay can tell the same failure.
struct Failure {
  enum class Kind : uint8_t { none, crashed, rejected, timed_out, out_of_memory };

  Kind kind = Kind::none;
  std::string cause;   // "SIGSEGV", "exit status 1", "status 6"
  double seconds = 0;  // the limit that it passed
  uint64_t bytes = 0;
};

// The launch that the evidence singles out.
struct Culprit {
  Site at;             // for a node of a graph, where it was captured or added
  std::string kernel;  // its shown name; empty for a graph as a whole
  std::optional<uint64_t> address;
  std::string access;  // "read", "write" or "atomic"; empty if that is not known
  std::optional<int> rank;
  uint64_t launched = 0;  // support::ticks() of its call, or of its graph's launch. It is not stored
};

// Ranks against the NCCL calls around the one that a verdict is about.
struct RankChart {
  struct Cell {
    enum class State : uint8_t { not_made, agreed, held_up, at_fault };

    State state = State::not_made;
    std::string text;

    auto operator<=>(const Cell&) const = default;
  };
  struct Row {
    std::string ranks;
    std::vector<Cell> cells;
  };

  uint64_t first = 0;  // the number of the first column's call
  std::vector<Row> rows;
};

struct Finding {
  Finding() = default;
  Finding(const Rule& entry, std::string text);

  Finding& add(std::string label, std::string text, uint64_t site = 0);
  Finding& add(Detail::Kind kind, std::string label, std::string text, uint64_t site = 0);
  // The first of that kind, or null.
  const Detail* find(Detail::Kind kind) const;
  // Its own, its details' and its culprit's.
  std::vector<Site*> sites();

  std::string rule;
  Severity severity = Severity::error;
  std::string message;
  Site at;
  std::vector<Detail> details;
  std::string outcome;  // what became of the call
  std::string help;
  // Tells apart findings of one rule at one site that are not repeats, such as two compiles' faults.
  std::string subject;
  // The handle or address that the finding is about, by which its life can be picked out of the calls.
  uint64_t object = 0;
  double history_seconds = 0;
  RankChart chart;
  Failure failure;
  std::optional<Culprit> culprit;
};

}  // namespace rollcage::findings
