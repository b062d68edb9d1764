#include "recorder/store.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <new>
#include <unordered_map>

#include "support/file.hpp"
#include "support/guest.hpp"
#include "support/kernel.hpp"
#include "support/supervisor_link.hpp"
#include "support/text.hpp"

namespace rollcage::recorder {
namespace {

// Ended threads' calls are kept until this many records are in use.
constexpr uint32_t kThreadsKept = 32;

// Shared through `file` if that can be had, else private, which loses the post-mortem alone.
Recording* map_recording(support::Descriptor& file) {
  constexpr int kRights = PROT_READ | PROT_WRITE;
  rlimit file_size{};
  getrlimit(RLIMIT_FSIZE, &file_size);  // going over it would raise SIGXFSZ
  if (file_size.rlim_cur >= sizeof(Recording))
    file = support::Descriptor(memfd_create("rollcage", MFD_CLOEXEC));
  void* memory = MAP_FAILED;
  if (file && ftruncate(file.get(), sizeof(Recording)) == 0) {
    memory = mmap(nullptr, sizeof(Recording), kRights, MAP_SHARED, file.get(), 0);
  }
  if (memory == MAP_FAILED) {
    file = {};
    memory = mmap(nullptr, sizeof(Recording), kRights, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  }
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, sizeof(Recording), MADV_DONTDUMP);
  return static_cast<Recording*>(memory);
}

bool offer_recording(int recording) {
  const support::Descriptor process(support::open_pidfd(getpid()));
  const int descriptors[] = {recording, process.get()};
  return static_cast<bool>(
      support::send_request(support::Request::watch, {}, {descriptors, process ? 2U : 1U}));
}

struct Store {
  Store() {
    pthread_atfork(nullptr, nullptr, [] { support::forever<Store>().inherited = true; });
  }

  // Call with the mutex held.
  Recording& current() {
    if (recording && !inherited) return *recording;
    support::Descriptor file;
    Recording* fresh = map_recording(file);
    if (recording) {
      // The parent's mapping stays: the keys of `known` point into it, and it only ever grows.
      std::memcpy(fresh->arena, recording->arena, arena_used);
      std::memcpy(fresh->facts, recording->facts, sizeof fresh->facts);
    }
    fresh->magic = Recording::kMagic;
    fresh->own_pid = getpid();
    fresh->fact_count = fact_count;
    recording = fresh;
    inherited = false;
    watched = file && offer_recording(file.get());
    return *recording;
  }

  support::ForkSafeMutex mutex;
  Recording* recording = nullptr;
  bool inherited = false;
  bool watched = false;
  // The counts are kept here too, because after a fork the mapping's own go on with the parent.
  uint32_t arena_used = 8;
  uint32_t fact_count = 0;
  std::unordered_map<std::string_view, Ref> known;
};

// Runs after the program's own exit handlers. A child that never called CUDA has nothing of its own to mark.
[[gnu::destructor]] void note_exit() {
  const Store& store = support::forever<Store>();
  if (store.recording && !store.inherited) store.recording->exited = 1;
}

}  // namespace

void note_exiting() {
  const Store& store = support::forever<Store>();
  if (store.recording && !store.inherited) store.recording->exiting = 1;
}

Recording& own_recording() {
  auto& store = support::forever<Store>();
  const std::lock_guard lock(store.mutex);
  return store.current();
}

bool has_own_recording() {
  const Store& store = support::forever<Store>();
  return store.recording && !store.inherited && store.recording->own_pid == getpid();
}

const Recording& empty_recording() {
  // Mapped only now, since as a static it would count against every command's `ulimit -v`.
  static const void* const kZeros =
      mmap(nullptr, sizeof(Recording), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (kZeros == MAP_FAILED) throw std::bad_alloc();
  return *static_cast<const Recording*>(kZeros);
}

bool is_watched() {
  auto& store = support::forever<Store>();
  const std::lock_guard lock(store.mutex);
  store.current();
  return store.watched;
}

Ref intern(std::string_view bytes, Need need) {
  auto& store = support::forever<Store>();
  const std::lock_guard lock(store.mutex);
  Recording& recording = store.current();
  if (const auto found = store.known.find(bytes); found != store.known.end()) return found->second;

  const uint64_t size = bytes.size();
  const uint64_t padded = sizeof size + (size + 7) / 8 * 8;
  const uint64_t kept_free = need == Need::native_stack ? 2 << 20 : need == Need::text ? 256 << 10 : 0;
  if (size == 0 || store.arena_used + padded + kept_free > Recording::kArenaSize) return 0;
  const Ref ref = store.arena_used;
  char* item = recording.arena + ref;
  std::memcpy(item, &size, sizeof size);
  std::memcpy(item + sizeof size, bytes.data(), size);
  store.arena_used += padded;
  store.known.emplace(std::string_view(item + sizeof size, size), ref);
  return ref;
}

Ref intern_kernel_name(std::string_view symbol) {
  constexpr size_t kLongest = 4096;
  static const Ref kPlaceholder = intern("(one of many kernels)");
  static std::atomic<size_t> used;
  const bool whole = symbol.size() <= kLongest && used < Recording::kArenaSize / 3;
  const std::string name = whole ? std::string(symbol) : support::shown_name(symbol);
  auto& store = support::forever<Store>();
  if (const std::lock_guard lock(store.mutex); store.known.contains(name)) return store.known.at(name);
  if (used >= Recording::kArenaSize / 2) return kPlaceholder;
  used += name.size();
  const Ref ref = intern(name);
  return ref ? ref : kPlaceholder;
}

void note_fact(std::string_view name, std::string_view value) {
  const FactRecord fact{intern(name, Need::call_or_error), intern(value, Need::call_or_error)};
  auto& store = support::forever<Store>();
  const std::lock_guard lock(store.mutex);
  Recording& recording = store.current();
  uint32_t index = 0;
  while (index < store.fact_count && recording.facts[index].name != fact.name) ++index;
  if (index == Recording::kFacts) return;
  recording.facts[index] = fact;
  if (index == store.fact_count) recording.fact_count = ++store.fact_count;
}

void note_kernel(std::string_view kernel, NoteKind kind, std::string_view text, uint64_t site) {
  const NoteRecord note{intern(kernel), intern(text), site, kind};
  auto& store = support::forever<Store>();
  const std::lock_guard lock(store.mutex);
  Recording& recording = store.current();
  const uint32_t count = recording.note_count;
  for (const NoteRecord& known : std::span(recording.notes, std::min(count, Recording::kNotes))) {
    if (known.kernel == note.kernel && known.text == note.text && line_of(known.site) == line_of(site))
      return;
  }
  recording.notes[count % Recording::kNotes] = note;
  recording.note_count = count + 1;
}

void record_allocation(uint32_t& slot, const AllocationRecord& allocation) {
  const Store& store = support::forever<Store>();
  if (!store.recording || store.inherited) return;
  std::atomic<uint32_t>& count = store.recording->allocation_count;
  for (uint32_t used = slot ? 0 : count.load(); slot == 0 && used < Recording::kAllocations;) {
    if (count.compare_exchange_weak(used, used + 1)) slot = used + 1;
  }
  if (slot != 0) store.recording->allocations[slot - 1] = allocation;
}

ThreadRecord* claim_thread_record() {
  auto& store = support::forever<Store>();
  const std::lock_guard lock(store.mutex);
  Recording& recording = store.current();
  const uint32_t count = recording.thread_count;
  ThreadRecord* record = nullptr;
  for (uint32_t index = 0; count >= kThreadsKept && index < count && !record; ++index) {
    if (recording.threads[index].thread < 0) record = &recording.threads[index];
  }
  if (!record && count == Recording::kThreads) return nullptr;
  if (!record) record = &recording.threads[recording.thread_count++];
  record->work.count = record->other.count = 0;
  record->thread = support::thread_id();
  return record;
}

}  // namespace rollcage::recorder
