#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "intercept/nccl/api.hpp"
#include "support/guest.hpp"

namespace rollcage::intercept::nccl {

// What one loaded NCCL is asked about a communicator.
struct Questions {
  decltype(&ncclCommUserRank) rank = nullptr;
  decltype(&ncclCommCount) size = nullptr;
};

// Gives each communicator an id that all of its members work out alike, and knows its place in the recording.
class Communicators {
 public:
  static Communicators& get() { return support::forever<Communicators>(); }

  // `seed` is what its members share. They may make several with one, in the same order.
  std::optional<uint32_t> begin(uint64_t seed, int rank, int size);
  // The seed for the next that is made from that one in that `way`: 0 for a split, whose colour is mixed in
  // after.
  uint64_t next_child(uint32_t parent, uint64_t way);

  void name(uint32_t index, ncclComm_t handle);
  // For one whose handle NCCL is going to put there, and whose rank and size it must then be asked for.
  void expect(uint32_t index, ncclComm_t* place);
  // The call or the group that made it has ended, and the place holds the handle.
  void arrive(ncclComm_t* place, const Questions& questions);

  // The communicator must be ready for questions.
  std::optional<uint32_t> find(ncclComm_t handle, const Questions& questions);
  bool expects_any() const { return expects_any_; }
  void end(ncclComm_t handle);

 private:
  struct Expected {
    uint32_t index;
    ncclComm_t* place;
  };

  std::optional<uint32_t> take_expected(ncclComm_t handle);

  support::ForkSafeMutex mutex_;
  std::unordered_map<ncclComm_t, uint32_t> indices_;
  std::map<std::pair<uint64_t, int>, uint64_t> uses_;  // of each seed, by a rank
  std::map<std::pair<uint32_t, uint64_t>, uint64_t> children_;
  std::vector<Expected> expected_;
  std::atomic<bool> expects_any_ = false;
};

}  // namespace rollcage::intercept::nccl
