#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <span>

// The recording: one shared mapping for each process, which it writes and the supervisor reads, also after
// it has died. It is never stored, so only one build need agree on it. Untouched pages cost no memory.
namespace rollcage::recorder {

// An offset into the arena, which holds strings and arrays that are written once. 0 refers to nothing.
using Ref = uint32_t;

// What an entry point means for the order of work on the GPU.
enum class Role : uint8_t {
  query,   // asks something; so cheap and frequent that its call site is not taken
  plain,   // has no place in a stream's order
  work,    // queues work on a stream
  launch,  // queues a kernel or a graph
  mark,    // records an event
  wait,    // returns once its event, else its stream, else its context has finished
  poll,    // the same, but fails rather than wait
};

// What else a call is, as bits. The driver's are given in entry_points.txt.
enum class Trait : uint32_t {
  releases = 1 << 0,         // it ends a handle or memory
  starts_gpu = 1 << 1,       // it can take seconds with no kernel running; its record names a context it made
  links = 1 << 2,            // it may compile
  blocks = 1 << 3,           // a copy that waits for earlier work
  gets_context = 1 << 4,     // without making it current
  creates_context = 1 << 5,  // and makes it current
  pushes_context = 1 << 6,
  leaves_context = 1 << 7,
  of_compiler = 1 << 8,  // it is not the driver's
  // No calls, but marks that are left among them just before PyCUDA aborts.
  pycuda_drops_block = 1 << 9,
  pycuda_drops_stack = 1 << 10,
  // No call, but a function of the program's that the driver runs. Its site is where the driver was given it.
  callback = 1 << 11,
  of_graph = 1 << 12,
  of_nccl = 1 << 13,
};

constexpr uint32_t bits(std::same_as<Trait> auto... traits) {
  return (uint32_t{0} | ... | static_cast<uint32_t>(traits));
}

constexpr bool has(uint32_t traits, Trait trait) {
  return (traits & static_cast<uint32_t>(trait)) != 0;
}

struct EntryRecord {
  Ref name;
  Ref parameters;  // their names, separated by commas; "*" comes before one that is an address
  uint32_t role;
  uint32_t traits;
};

struct NativeFrameRecord {
  uint64_t offset;
  Ref module;
  Ref julia_lines;  // in place of those two: an array of PythonFrameRecord
};

// Or a Julia frame, which is kept alike.
struct PythonFrameRecord {
  Ref file;
  Ref function;
  int32_t line;
  uint16_t user;
  uint16_t julia;
};

// A site id is the Refs of a Python and a native stack, each an array of frames. Where Julia
// made the call and Python has no frames, the first holds those few of the second that are shown.
constexpr uint64_t site_id(Ref python, Ref native) {
  return uint64_t{python} << 32 | native;
}
constexpr Ref python_stack(uint64_t site) {
  return static_cast<Ref>(site >> 32);
}
constexpr Ref native_stack(uint64_t site) {
  return static_cast<Ref>(site);
}

// The same for all sites that share their Python or Julia line.
constexpr uint64_t line_of(uint64_t site) {
  return python_stack(site) ? site_id(python_stack(site), 0) : site;
}

// Stream 0 is recorded as what it meant: the legacy stream, or the per-thread stream of that thread.
constexpr uint64_t kLegacyStream = 1;
constexpr uint64_t per_thread_stream(uint32_t thread) {
  return uint64_t{thread} << 4 | 2;
}

constexpr bool is_default_stream(uint64_t stream) {
  return stream % 8 != 0;
}

constexpr int kArgumentWords = 8;
// The argument word that holds the tick at which a callback was queued, unless it is a graph's.
constexpr int kQueuedAt = 2;

// What a kernel's launch keeps in place of its arguments.
struct LaunchRecord {
  uint32_t grid[3];
  uint16_t block[3];
  uint16_t zeros;  // a bit for each argument of eight bytes that is 0
  uint32_t shared_bytes : 28;
  uint32_t cooperative : 1;
  uint32_t from_library : 1;  // its kernel is NVIDIA's
  uint32_t overlaps : 1;      // it may begin before the kernel ahead of it has finished
  uint32_t partial : 1;       // it may have been given pointers that are not kept here
  uint64_t pointers[5];  // the first arguments that look like addresses; the top byte is the argument's index
};

struct alignas(64) CallRecord {
  uint64_t started;  // support::ticks()
  uint64_t ended;    // of a wait, or the start of the last repeat; else 0
  uint64_t site;
  uint64_t context;  // of a call that has a place in a stream's order
  uint64_t stream;
  uint64_t event;
  Ref entry;
  Ref failure;  // the name of the result, unless that was success
  Ref kernel;   // the name of what was launched; `launch` then holds in place of `arguments`
  uint32_t repeats : 26;
  uint32_t holds_gil : 1;  // noted only in a program that has callbacks
  uint32_t not_ready : 1;  // that is its failure
  uint32_t compiles : 1;   // it may be slow for that reason alone
  uint32_t polls : 1;
  uint32_t captured : 1;  // it went into a graph, and did not run
  uint32_t in_flight : 1;
  union {
    uint64_t arguments[kArgumentWords];
    LaunchRecord launch;
  };
};
static_assert(sizeof(CallRecord) == 128 && sizeof(LaunchRecord) == sizeof(CallRecord::arguments));

// For the record that comes next in a ring, which is larger than the processor's first cache.
template <class Record>
[[gnu::always_inline]] inline void prepare_to_write(const Record& record) {
  static_assert(sizeof record == 128);
  __builtin_prefetch(&record, 1);
  __builtin_prefetch(&record.arguments, 1);
}

struct Ring {
  static constexpr uint32_t kSize = 512;
  std::atomic<uint64_t> count;  // of all that were ever written
  CallRecord calls[kSize];
};

struct ThreadRecord {
  std::atomic<int32_t> thread;  // its id; negative once it has ended, and its record may be taken over
  // Work has a ring of its own, so that a flood of other calls cannot push a launch out.
  Ring work;
  Ring other;
  CallRecord outer;  // of a library that makes more calls to the driver than a ring holds
};

// A launch, copy or set in its stream's order. The GPU writes `finished` - 1 to `word` when it begins, and
// `finished` at its end.
struct alignas(64) QueuedRecord {
  // What its word can be believed about.
  enum class Trust : uint8_t {
    all,
    once_begun,  // a graph whose first nodes may run before the word is written
    nothing,  // a graph that may run on after its word says it has finished, or a word that may be another's
  };

  uint64_t started;
  uint64_t site;
  uint64_t word;   // an address in the process; 0 if none is known
  uint64_t ended;  // of the call, unless its word is all that is needed; 0 while that is in flight
  uint64_t code;   // the handle of its kernel, or the tracker's number for its graph
  uint32_t finished;
  uint32_t thread;
  Ref entry;
  Ref kernel;
  uint8_t failed;  // the driver did not take it
  Trust trust;
  union {
    uint64_t arguments[kArgumentWords];
    LaunchRecord launch;
  };
};
static_assert(sizeof(QueuedRecord) == 128);

// The work of one stream. Unlike a thread's ring, it keeps a launch for as long as that can be unfinished.
struct Lane {
  static constexpr uint32_t kDepth = 1152;  // driver 580 blocks a stream's 1,022nd unfinished launch
  enum class State : uint32_t { unused, live, destroyed };

  // In no order.
  std::span<const QueuedRecord> written() const { return {work, std::min<uint64_t>(count, kDepth)}; }

  std::atomic<uint64_t> count;  // of all that were ever written
  uint64_t context;
  uint64_t stream;
  std::atomic<uint64_t> waited;  // when the last successful wait for all of its work began
  std::atomic<uint64_t> wait_ended;
  std::atomic<State> state;
  QueuedRecord work[kDepth];
};

struct FactRecord {
  Ref name;
  Ref value;
};

enum class NoteKind : uint32_t { frame, warning, captured, finding };

// Something known of a kernel, or a finding of the process's, that outlasts the calls in the rings.
struct NoteRecord {
  Ref kernel;  // its symbol, or for a warning its shown name
  Ref text;
  uint64_t site;
  NoteKind kind;
};

// A block of memory, live or ended.
struct AllocationRecord {
  uint64_t base;
  uint64_t size;   // 0 while the record is unused
  uint64_t site;   // that made it
  int32_t device;  // -1 if that is not known
  uint16_t on_host;
  uint16_t ended;
};

struct CommunicatorRecord {
  uint64_t id;  // the same in each of its members
  int32_t rank;
  int32_t size;
  uint32_t ended;
};

// Calls of NCCL's that its members must make in the same order: a communicator's collectives, or what one
// sends to another.
struct ChannelRecord {
  enum class Kind : uint32_t { collectives, sends, receives };

  std::atomic<uint64_t> count;
  uint64_t latest;  // support::ticks()
  uint32_t communicator;
  Kind kind;
  int32_t peer;
};

struct CollectiveCall {
  uint64_t signature;  // a hash of what the members must agree on
  uint64_t count;
  uint64_t site;
  Ref entry;
  Ref type;
  Ref reduction;
  int32_t root;  // -1 for none
  uint8_t element_bytes;
  uint8_t in_graph;
};

struct CollectiveRecord {
  struct Entry {
    uint64_t number;  // in its channel
    uint64_t digest;  // of the signatures of all before it there
    uint32_t channel;
    CollectiveCall call;
  };

  std::atomic<uint64_t>
      stamp;  // its place among all that were ever written, from 1; 0 while it is being written
  Entry entry;
};

struct AddressRange {
  uint64_t start;
  uint64_t size;
};

struct Recording {
  static constexpr uint64_t kMagic = 0x3163'6572'6c6c'6f72;  // "rollrec1"
  static constexpr uint32_t kArenaSize = 12 << 20;
  static constexpr uint32_t kThreads = 512;
  static constexpr uint32_t kLanes = 512;
  static constexpr uint32_t kFacts = 64;
  static constexpr uint32_t kNotes = 4096;
  static constexpr uint32_t kAllocations = 1 << 16;
  static constexpr uint32_t kCommunicators = 1 << 14;
  static constexpr uint32_t kChannels = 1 << 16;
  static constexpr uint32_t kCollectives = 1 << 13;

  uint64_t magic;
  int32_t own_pid;                  // as the process sees it
  std::atomic<uint32_t> timed_out;  // the only field that the supervisor writes: it has had the kernels ended
  std::atomic<uint32_t> errors;     // error findings so far
  std::atomic<uint32_t> exiting;    // it has begun to, or its Python interpreter has
  std::atomic<uint32_t> exited;     // its exit handlers have run
  std::atomic<Ref> lost_with;       // the name of the error with which a context was last lost
  std::atomic<uint32_t> thread_count;
  std::atomic<uint32_t> lane_count;
  std::atomic<Ref> lanes_doubted;  // why they are not to be believed
  std::atomic<uint32_t> fact_count;
  std::atomic<uint32_t> note_count;  // of all that were ever written
  std::atomic<uint32_t> allocation_count;
  std::atomic<uint32_t> communicator_count;
  std::atomic<uint32_t> channel_count;
  std::atomic<uint32_t> lacks_collectives;  // some were not recorded
  std::atomic<uint64_t> collective_count;   // of all that were ever written
  AddressRange python_runtime;              // which holds the GIL
  FactRecord facts[kFacts];
  NoteRecord notes[kNotes];
  alignas(8) char arena[kArenaSize];  // each item is its size in eight bytes, then its bytes, padded to eight
  ThreadRecord threads[kThreads];
  AllocationRecord allocations[kAllocations];
  Lane lanes[kLanes];
  CommunicatorRecord communicators[kCommunicators];
  ChannelRecord channels[kChannels];
  CollectiveRecord collectives[kCollectives];
};

}  // namespace rollcage::recorder
