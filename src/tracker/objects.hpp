#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "support/guest.hpp"
#include "tracker/life.hpp"

namespace rollcage::tracker {

enum class Kind : uint8_t {
  context,
  green_context,
  stream,
  event,
  module,
  library,
  function,
  kernel,
  graph,
  graph_exec,
  link,
  pool,
};
constexpr size_t kKinds = static_cast<size_t>(Kind::pool) + 1;

// "stream", "executable graph".
std::string_view name(Kind kind);

// Whether the API takes an `actual` handle where it declares a `wanted` one.
constexpr bool serves_as(Kind actual, Kind wanted) {
  return actual == wanted || (actual == Kind::green_context && wanted == Kind::context) ||
         (actual == Kind::kernel && wanted == Kind::function);
}

struct Object : Life {
  Kind kind = Kind::context;
  uint64_t handle = 0;
  // It ends with either of these; 0 for none.
  uint64_t context = 0;
  uint64_t parent = 0;  // the module or library that it was taken from
  bool ended_with_owner = false;
  std::shared_ptr<void> note;  // what the caller knows of it; dropped when it ends
  bool outlives_context = false;
};

// Everything that has a handle. All kinds share one table, since all handles are addresses in one heap.
class Objects {
 public:
  // Replaces whatever had this handle before.
  void add(Object object);
  // Ends the object, if it is known, and all that it owns, where their serial is below `before`.
  void end(Kind kind, uint64_t handle, const Moment& moment, uint64_t before);
  std::optional<Object> find(uint64_t handle) const;

  // Changes whenever a live object of this kind ends, so that "is alive" can be cached.
  uint64_t epoch(Kind kind) const {
    return epochs_[static_cast<size_t>(kind)].load(std::memory_order_acquire);
  }
  size_t size() const;

 private:
  void retire(Object& object);
  void end_one(Object& object, const Moment& moment, bool with_owner);
  void end_children(uint64_t parent, const Moment& moment, uint64_t before);
  void bound_memory();

  mutable support::ForkSafeMutex mutex_;
  std::unordered_map<uint64_t, Object> objects_;
  std::unordered_map<uint64_t, std::vector<uint64_t>> children_;
  size_t ended_ = 0;
  alignas(64) std::array<std::atomic<uint64_t>, kKinds> epochs_{};
};

}  // namespace rollcage::tracker
