#pragma once

#include <atomic>
#include <string_view>
#include <unordered_map>

#include "support/guest.hpp"
#include "tracker/graphs.hpp"
#include "tracker/life.hpp"

namespace rollcage::tracker {

// A call that was made during a capture and may have broken it.
struct Disturbance {
  Moment moment;
  int thread = 0;
  std::string_view error;  // set if the driver itself objected
};

struct Capture {
  Moment begun;
  uint64_t context = 0;
  std::shared_ptr<Graph> graph;
  std::shared_ptr<const Fate> fate;  // of the graph, once the program has learned its handle
  // The first that the driver objected to, else the latest.
  std::optional<Disturbance> disturbance;
  bool reported = false;
  // A recapture leaves its graph to the program even if it fails. It must give the driver the same stand-ins
  // for host functions as before, which are chosen by these sites.
  bool is_recapture = false;
  std::vector<uint64_t> host_sites;  // the next is last
};

// Which streams are being captured into a graph, worked out without asking the driver, since a question can
// itself break a capture.
class Captures {
 public:
  void begin(uint64_t stream, Capture capture);
  // Returns the capture that the stream began.
  std::optional<Capture> end(uint64_t stream);
  std::vector<Capture> end_owned(uint64_t context);
  // A stream joins a capture by waiting for an event that was recorded in it.
  void record(uint64_t event, uint64_t stream);
  void wait(uint64_t stream, uint64_t event);

  bool any() const { return any_.load(std::memory_order_acquire); }
  bool holds(uint64_t stream) const { return any() && graph_of(stream); }
  // Changes whenever a stream enters or leaves a capture.
  uint64_t epoch() const { return epoch_.load(std::memory_order_acquire); }

  // These are for any stream of a capture.
  std::shared_ptr<Graph> graph_of(uint64_t stream) const;
  void name_graph(uint64_t stream, std::shared_ptr<const Fate> fate);
  std::optional<uint64_t> take_host_site(uint64_t stream);
  // Only the first time that it is asked for.
  std::optional<Capture> take_unreported(uint64_t stream);

  std::optional<Capture> begun_by(uint64_t stream) const;

  // If the call's stream is in a capture, the others are not disturbed.
  void note_disturbance(const Disturbance& disturbance, uint64_t stream);

 private:
  Capture* find(uint64_t member);
  std::optional<Capture> end_locked(uint64_t stream);

  mutable support::ForkSafeMutex mutex_;
  // Of each stream and event: the stream that began its capture.
  std::unordered_map<uint64_t, uint64_t> origins_;
  std::unordered_map<uint64_t, Capture> captures_;  // by that stream
  std::atomic<bool> any_ = false;
  std::atomic<uint64_t> epoch_ = 0;
};

}  // namespace rollcage::tracker
