#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "formats/bytes.hpp"
#include "tracker/guarded.hpp"

// The fence gives each array pages of its own, at addresses that have nothing mapped around them:
//
//     unmapped | slack, up to a page | array | slack, under 512 bytes | unmapped
//
// The slack holds a pattern, which a kernel of ours checks. The fence reports nothing itself.
namespace rollcage::fence {

constexpr uint64_t kPage = 2 << 20;
// What PyTorch and CuPy promise, what cuMemAlloc gives, and what textures need.
constexpr uint64_t kAlignment = 512;

struct Stream {
  uint64_t context = 0;
  uint64_t id = 0;  // as the recorder names it; 0 for none
  uint64_t handle = 0;
  uint32_t thread = 0;  // the only one that can reach it, if it is a per-thread stream

  bool operator==(const Stream& other) const { return id == other.id && context == other.context; }
};

// What the fence needs of the process that it lives in.
struct Host {
  // No work is queued and nothing is asked during any capture, since either could break it, nor in a
  // callback.
  std::function<bool()> is_barred;
  std::function<bool(const Stream&)> is_captured;
  std::function<bool(const Stream&)> is_live;
  // The legacy stream, and those that the program has made.
  std::function<std::vector<Stream>(uint64_t context)> streams_of;
  // Runs a function that queues work of ours in a stream of the program's.
  std::function<void(const Stream&, const std::function<void()>&)> in_turn;
};

enum class Kind : uint8_t {
  plain,    // cuMemAlloc's, which end with their context
  ordered,  // a driver's pool's, which outlive it
  client,   // a framework's
};

struct Request {
  Kind kind;
  uint64_t size;
  int device;
  Stream stream;
  uint64_t account;  // whose usage it counts as: the pool's handle, or any number for a framework
  tracker::Moment moment;
};

// One array, from its making until its slot has another. The Ledger's lock guards what can change.
struct Array : Request {
  uint64_t aligned() const { return formats::align_up(size, kAlignment); }

  uint64_t base = 0;
  std::optional<tracker::Moment> freed;
  bool used_in_its_stream = false;
  std::vector<Stream> other_streams;
  std::vector<tracker::GivenTo> launches;
  bool has_more_launches = false;
  uint64_t intact_at = 0;  // the launches before this tick have been shown to have done no damage
  // Of its first bytes once it was freed. Its Heap's lock guards this.
  std::optional<std::array<uint32_t, 16>> fingerprint;
};

class Heap;

struct Slot {
  uint64_t end() const { return start + bytes; }

  uint64_t start = 0;
  uint64_t bytes = 0;
  uint64_t physical = 0;
  Heap* heap = nullptr;

  // Under the Ledger's lock. The array changes only under the Heap's too.
  std::shared_ptr<Array> array;
  tracker::Usage* usage = nullptr;
  bool touched = false;  // by a launch, since it was last checked

  // An array of its has been used in another stream than its own since its sweeps last all finished.
  std::atomic<bool> strayed = false;

  // Under the Heap's.
  Stream stream;            // in whose order it was freed
  uint32_t unfinished = 0;  // sweeps that use it
  bool has_pattern = false;
};

using Damages = std::vector<tracker::Damage>;

}  // namespace rollcage::fence
