#include "cuda/stream_status.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>
#include <utility>

#include "cuda/driver.hpp"
#include "support/peek.hpp"

namespace rollcage::cuda {
namespace {

using support::peek_words;

constexpr size_t kHeadWords = 32;     // in which a structure names its owners
constexpr size_t kStreamWords = 256;  // in which a stream has its number, its neighbours and its list
constexpr size_t kMostSlots = 256;
constexpr size_t kMostEntries = 4096;
constexpr size_t kMostStreams = 4096;

bool may_be_pointer(uint64_t value) {
  return value >= uint64_t{1} << 16 && value < uint64_t{1} << 47 && value % 8 == 0;
}

bool names(uint64_t structure, uint64_t owner) {
  return may_be_pointer(structure) && std::ranges::count(peek_words<kHeadWords>(structure), owner) > 0;
}

// The word of a slot; 0 if it is no slot. Its semaphore has the address of eight bytes, and then that of the
// upper four for the GPU and for the CPU.
uint64_t word_of(uint64_t slot) {
  const auto semaphore = peek_words<4>(peek_words<4>(slot)[3]);
  const uint64_t word = semaphore[3];
  const bool fits = may_be_pointer(semaphore[1]) && word == semaphore[1] + 4 && word == semaphore[2];
  const auto value = fits ? support::peek_device_word(word) : std::nullopt;
  return value && (*value == 0 || *value % 4 == 1 || *value % 4 == 2) ? word : 0;
}

// A stream is known by its slots, which name it.
bool is_stream(uint64_t address) {
  return std::ranges::any_of(peek_words<kHeadWords>(address),
                             [&](uint64_t slot) { return names(slot, address) && word_of(slot) != 0; });
}

// A default stream has no handle. The streams of a context are in a chain, and each has its number, then
// the next stream and the one before.
uint64_t find_numbered(uint64_t context, uint64_t number) {
  const auto head = peek_words<kHeadWords>(context);
  const auto first =
      std::ranges::find_if(head, [&](uint64_t at) { return names(at, context) && is_stream(at); });
  if (first == head.end()) return 0;
  const auto words = peek_words<kStreamWords>(*first);
  for (size_t index = 0; index + 2 < words.size(); ++index) {
    const auto links_at = [&](uint64_t stream) { return peek_words<3>(stream + 8 * index); };
    if (!may_be_pointer(words[index + 1]) || links_at(words[index + 1])[2] != *first) continue;
    uint64_t stream = *first;
    for (size_t count = 0; may_be_pointer(stream) && count < kMostStreams; ++count) {
      const auto links = links_at(stream);
      if (links[0] == number && names(stream, context)) return stream;
      stream = links[1];
    }
  }
  return 0;
}

}  // namespace

// A list points at its own entries, or once it has outgrown them, at some that name a slot of its stream. The
// place of the first that was found is kept.
const StreamStatus::List* StreamStatus::find_list(uint64_t stream) {
  static std::atomic<size_t> place;
  const auto words = peek_words<kStreamWords>(stream);
  const auto read_list = [](uint64_t address) -> std::optional<List> {
    if (!may_be_pointer(address)) return std::nullopt;
    const auto list = std::bit_cast<List>(peek_words<sizeof(List) / 8>(address));
    const bool fits =
        list.count <= list.capacity && list.capacity - 1 < kMostEntries && may_be_pointer(word(list.entries));
    return fits ? std::optional(list) : std::nullopt;
  };
  for (size_t index = 1; place == 0 && index < words.size(); ++index) {
    const auto list = read_list(words[index]);
    bool is_it = list && word(list->entries) == words[index] + sizeof(List);
    for (uint64_t number = 0; list && number < list->count && !is_it; ++number) {
      const auto entry = std::bit_cast<Entry>(peek_words<sizeof(Entry) / 8>(word(list->entries + number)));
      is_it = entry.kind == Entry::kLaunch && names(entry.slot, stream);
    }
    if (is_it) place = index;
  }
  return place != 0 && read_list(words[place]) ? reinterpret_cast<const List*>(words[place]) : nullptr;
}

std::optional<StreamStatus> StreamStatus::find(uint64_t stream, uint64_t context) {
  StreamStatus status;
  if (stream > word(CU_STREAM_PER_THREAD)) {
    for (const uint64_t address : peek_words<8>(stream)) {
      if (status.stream_ == 0 && names(address, stream) && is_stream(address)) status.stream_ = address;
    }
  } else if (unsigned long long number = 0;
             ask(real.cuStreamGetId, reinterpret_cast<CUstream>(stream), &number) == CUDA_SUCCESS) {
    status.stream_ = find_numbered(context, number);
  }
  status.list_ = status.stream_ ? find_list(status.stream_) : nullptr;
  return status.list_ ? std::optional(std::move(status)) : std::nullopt;
}

// None if they cannot be read.
std::span<const StreamStatus::Entry> StreamStatus::entries() {
  const Entry* start = load(list_->entries);
  const uint64_t count = load(list_->count);
  if (count == 0 || count > kMostEntries) return {};
  if (start != entries_ || count > room_) {
    if (support::peek(word(start), count * sizeof *start).size() != count * sizeof *start) return {};
    entries_ = start;
    room_ = count;
  }
  return {start, count};
}

// Null for another stream's, which the list names after a wait for an event.
StreamStatus::Slot* StreamStatus::find_slot(uint64_t address) {
  const auto known = std::ranges::find(slots_, address, &Slot::address);
  if (known != slots_.end()) return &*known;
  const uint64_t found = slots_.size() < kMostSlots && names(address, stream_) ? word_of(address) : 0;
  return found ? &slots_.emplace_back(Slot{address, found}) : nullptr;
}

Ticket StreamStatus::search_for_ticket() {
  Ticket ticket;
  int count = 0;
  for (const Entry& entry : entries()) {
    Slot* slot = load(entry.kind) == Entry::kLaunch ? find_slot(load(entry.slot)) : nullptr;
    if (!slot) continue;
    next_ = after(slot);
    if (const Ticket taken = take(*slot, load(entry.turn))) {
      ticket = taken;
      ++count;
    }
  }
  return count == 1 ? ticket : Ticket();
}

Ticket StreamStatus::graph_ticket(uint64_t generation) {
  const Entry* launch = nullptr;
  for (const Entry& entry : entries()) {
    // With several, no one word speaks for the whole graph.
    if (load(entry.kind) == Entry::kLaunch && std::exchange(launch, &entry)) return {};
  }
  if (!launch) return {};
  if (std::exchange(generation_, generation) != generation || graph_slots_.size() == kMostSlots)
    graph_slots_.clear();
  const uint64_t address = load(launch->slot);
  const auto known = std::ranges::find(graph_slots_, address, &Slot::address);
  if (known != graph_slots_.end()) return take(*known, load(launch->turn));
  const uint64_t found = word_of(address);
  return found ? take(graph_slots_.emplace_back(Slot{address, found}), load(launch->turn)) : Ticket();
}

}  // namespace rollcage::cuda
