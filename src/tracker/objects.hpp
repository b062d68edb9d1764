#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "support/guest.hpp"
#include "tracker/endings.hpp"
#include "tracker/kinds.hpp"
#include "tracker/life.hpp"

namespace rollcage::tracker {

struct Fate;

struct Object : Life {
  Kind kind = Kind::context;
  uint64_t handle = 0;
  // It ends with either of these; 0 for none.
  uint64_t context = 0;
  uint64_t parent = 0;  // the module or library that it was taken from
  bool ended_with_owner = false;
  std::shared_ptr<void> note;  // what the caller knows of it; dropped when it ends
  bool outlives_context = false;
  int device = kNoDevice;
  uint64_t primary = 0;                // of a green context, which owns only its streams
  mutable std::shared_ptr<Fate> fate;  // if a graph refers to it
};

// What becomes of one object, for a graph that refers to it: its handle may go to another.
struct Fate {
  Object object;  // with its note. Read how it ended only once it has
  std::atomic<bool> has_ended = false;
};

// Everything that has a handle. Those that are addresses lie in one heap, so a new one replaces an old
// one of any kind.
class Objects {
 public:
  explicit Objects(Endings* endings = nullptr) : endings_(endings) {}

  // Replaces whatever had this handle before.
  void add(Object object);
  // Ends the object, if it is known, and all that it owns, where their serial is below `before`.
  void end(Kind kind, uint64_t handle, const Moment& moment, uint64_t before);
  // Whatever has this address, or for a kind whose handles are numbers, this number.
  std::optional<Object> find(uint64_t handle, Kind kind = Kind::context) const;
  // Null unless it is alive. Its end will be entered in the Endings.
  std::shared_ptr<const Fate> fate_of(uint64_t handle, Kind kind) const;
  // Those that serve as this kind, in no order.
  std::vector<Object> live(Kind kind) const;

  // Changes whenever a live object that serves as this kind ends, so that "is alive" can be cached.
  [[gnu::always_inline]] uint64_t epoch(Kind kind) const {
    return epochs_[index_of(kKindRows[index_of(kind)].serves_as)].load(std::memory_order_acquire);
  }
  size_t size() const;

 private:
  struct Key {
    Key(uint64_t value, Kind kind) : handle(value), numbering(has(kind, kNumber) ? kind : Kind::context) {}
    bool operator==(const Key&) const = default;

    uint64_t handle;
    Kind numbering;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const noexcept { return key.handle + index_of(key.numbering); }
  };

  void retire(Object& object);
  void end_one(Object& object, const Moment& moment, bool with_owner);
  void end_children(uint64_t parent, const Moment& moment, uint64_t before);
  void bound_memory();

  Endings* const endings_;
  mutable support::ForkSafeMutex mutex_;
  std::unordered_map<Key, Object, KeyHash> objects_;
  std::unordered_map<uint64_t, std::unordered_set<Key, KeyHash>> children_;  // the live ones
  size_t ended_ = 0;
  alignas(64) std::array<std::atomic<uint64_t>, kKinds> epochs_{};
};

}  // namespace rollcage::tracker
