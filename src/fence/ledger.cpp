#include "fence/ledger.hpp"

#include <algorithm>

namespace rollcage::fence {
namespace {

constexpr size_t kLaunchesKept = 8;
constexpr uint64_t kPagesBefore = 4;

// A larger array is overrun by more.
uint64_t pages_taken(const Slot& slot) {
  const uint64_t mapped = slot.bytes / kPage;
  return kPagesBefore + mapped + std::clamp<uint64_t>(mapped, 4, 512);
}

void count_array(const Slot& slot, int64_t sign) {
  slot.usage->arrays.add(sign);
  slot.usage->requested.add(sign * slot.array->size);
  slot.usage->aligned.add(sign * slot.array->aligned());
  slot.usage->paged.add(sign * slot.bytes);
}

void charge_to(tracker::Usage* usage, Slot& slot) {
  if (usage == slot.usage) return;
  for (const auto& [account, sign] : {std::pair(slot.usage, int64_t{-1}), std::pair(usage, int64_t{1})}) {
    if (!account) continue;
    account->slots.add(sign);
    account->reserved.add(sign * slot.bytes);
  }
  slot.usage = usage;
}

void add_stream(Slot& slot, const Stream& stream) {
  Array& array = *slot.array;
  if (stream == array.stream) {
    array.used_in_its_stream = true;
    return;
  }
  slot.strayed = true;
  if (std::ranges::count(array.other_streams, stream) == 0) array.other_streams.push_back(stream);
}

}  // namespace

void Ledger::open(uint64_t base, uint64_t size) {
  const std::lock_guard lock(mutex_);
  pages_.resize(size / kPage);
  base_ = base;
  size_ = size;
}

std::span<Slot*> Ledger::pages_with_gaps(const Slot& slot) {
  return std::span(pages_).subspan((slot.start - base_) / kPage - kPagesBefore, pages_taken(slot));
}

bool Ledger::place(Slot& slot) {
  const std::lock_guard lock(mutex_);
  const uint64_t needed = pages_taken(slot);
  for (const size_t from : {next_page_, size_t{0}}) {
    const auto free = std::search_n(pages_.begin() + from, pages_.end(), needed, nullptr);
    if (free == pages_.end()) continue;
    slot.start = base_ + (free - pages_.begin() + kPagesBefore) * kPage;
    std::ranges::fill(pages_with_gaps(slot), &slot);
    next_page_ = free - pages_.begin() + needed;
    return true;
  }
  return false;
}

void Ledger::remove(Slot& slot) {
  const std::lock_guard lock(mutex_);
  std::ranges::fill(pages_with_gaps(slot), nullptr);
  if (slot.touched) std::erase(touched_, &slot);
  if (slot.array && !slot.array->freed) count_array(slot, -1);
  charge_to(nullptr, slot);
}

// The allocator is slow for a program that makes a thousand arrays in a step.
std::shared_ptr<Array> Ledger::reuse_record(const Request& request) {
  constexpr size_t kMostKept = 256;
  if (past_arrays_.size() > kMostKept) past_arrays_.pop_front();
  if (past_arrays_.empty() || past_arrays_.front().use_count() > 1)
    return std::make_shared<Array>(Array{request});
  std::shared_ptr<Array> array = std::move(past_arrays_.front());
  past_arrays_.pop_front();
  Array fresh{request};
  fresh.launches = std::move(array->launches);
  fresh.launches.clear();
  *array = std::move(fresh);
  return array;
}

uint64_t Ledger::begin(Slot& slot, const Request& request) {
  const std::lock_guard lock(mutex_);
  if (slot.array) past_arrays_.push_back(std::move(slot.array));
  slot.array = reuse_record(request);
  slot.array->base = slot.end() - slot.array->aligned();
  Account& account = accounts_[{request.device, request.account}];
  account.kind = request.kind;
  charge_to(&account, slot);
  count_array(slot, 1);
  return slot.array->base;
}

Slot* Ledger::end(uint64_t base, const tracker::Moment& moment) {
  const std::lock_guard lock(mutex_);
  Slot* slot = slot_at(base);
  if (!slot || !slot->array || slot->array->base != base || slot->array->freed) return nullptr;
  slot->array->freed = moment;
  count_array(*slot, -1);
  return slot;
}

std::optional<Ledger::Found> Ledger::find(uint64_t address) const {
  if (!covers(address)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const Slot* slot = slot_at(address);
  const Array* array = slot ? slot->array.get() : nullptr;
  if (!array || array->freed || address - array->base >= array->size) return std::nullopt;
  return Found{*array, array->base, slot->start, slot->physical};
}

uint64_t Ledger::base_near(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const Slot* slot = slot_at(address);
  return slot && slot->array ? slot->array->base : 0;
}

Array Ledger::copy_of(const Array& array) const {
  const std::lock_guard lock(mutex_);
  return array;
}

void Ledger::note_given(Slot& slot, const Launch& launch, bool in_structure) {
  Array& array = *slot.array;
  if (!launch.captured) add_stream(slot, launch.stream);
  if (!std::exchange(slot.touched, true)) {
    touched_.push_back(&slot);
    touched_count_.store(touched_.size(), std::memory_order_relaxed);
  }
  const auto is_cleared = [&](const tracker::GivenTo& given) {
    return !given.captured && given.last < array.intact_at;
  };
  for (tracker::GivenTo& known : array.launches) {
    if (known.site != launch.site || known.kernel != launch.kernel) continue;
    if (is_cleared(known)) known.first = launch.tick;
    known.last = launch.tick;
    known.in_structure &= in_structure;
    known.captured |= launch.captured;
    return;
  }
  if (array.launches.size() == kLaunchesKept && std::erase_if(array.launches, is_cleared) == 0) {
    // The first are kept, since an array is mostly written by those.
    array.launches.erase(array.launches.begin() + kLaunchesKept / 2);
    array.has_more_launches = true;
  }
  array.launches.push_back(
      {launch.kernel, launch.site, launch.tick, launch.tick, in_structure, launch.captured});
}

bool Ledger::note_launch(const Launch& launch) {
  const uint64_t base = base_;
  const uint64_t size = size_;
  std::unique_lock lock(mutex_, std::defer_lock);
  bool all_live = true;
  void* const* argument = launch.arguments;
  for (const auto& parameter : launch.kernel->layout().parameters) {
    const bool in_structure = parameter.size > sizeof(uint64_t);
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= parameter.size; offset += sizeof(uint64_t)) {
      const uint64_t address = tracker::word_at(*argument, offset);
      if (address - base >= size) continue;
      if (!lock) lock.lock();
      Slot* slot = slot_at(address);
      if (slot && slot->array && !slot->array->freed) {
        note_given(*slot, launch, in_structure);
      } else if (!in_structure) {
        all_live = false;
      }
    }
    ++argument;
  }
  return all_live;
}

void Ledger::note_use(uint64_t address, const Stream& stream) {
  if (!covers(address)) return;
  const std::lock_guard lock(mutex_);
  Slot* slot = slot_at(address);
  if (slot && slot->array && !slot->array->freed) add_stream(*slot, stream);
}

bool Ledger::is_only_in(const Slot& slot, const Stream& stream) const {
  const std::lock_guard lock(mutex_);
  const auto is_within = [&](const Stream& used) {
    return stream.id == 0 ? used.context == stream.context : used == stream;
  };
  const Array& array = *slot.array;
  return (!array.used_in_its_stream || is_within(array.stream)) &&
         std::ranges::all_of(array.other_streams, is_within);
}

void Ledger::note_intact(Array& array, uint64_t tick) {
  const std::lock_guard lock(mutex_);
  array.intact_at = std::max(array.intact_at, tick);
  const auto is_earlier = [&](const tracker::GivenTo& given) { return !given.captured && given.last < tick; };
  if (std::ranges::all_of(array.launches, is_earlier)) array.has_more_launches = false;
}

std::vector<Slot*> Ledger::take_touched(const Heap& heap, const Stream& stream) {
  const std::lock_guard lock(mutex_);
  std::vector<Slot*> taken;
  std::erase_if(touched_, [&](Slot* slot) {
    const Array& array = *slot->array;
    if (!array.freed) {
      const bool is_used =
          stream.id == 0 || array.stream == stream || std::ranges::count(array.other_streams, stream) > 0;
      if (slot->heap != &heap || !is_used) return false;
      taken.push_back(slot);
    }
    slot->touched = false;
    return true;
  });
  touched_count_.store(touched_.size(), std::memory_order_relaxed);
  return taken;
}

tracker::Usage Ledger::usage(uint64_t account, int device, void (*change)(tracker::Usage&)) {
  const std::lock_guard lock(mutex_);
  const auto found = accounts_.find({device, account});
  if (found == accounts_.end()) return {};
  if (change) change(found->second);
  return found->second;
}

Ledger::Totals Ledger::totals(int device) const {
  const std::lock_guard lock(mutex_);
  Totals totals;
  for (const auto& [key, account] : accounts_) {
    if (key.first != device) continue;
    const uint64_t idle = account.reserved.current - account.paged.current;
    totals.slack += account.paged.current - account.aligned.current;
    totals.idle += idle;
    if (account.kind != Kind::client) totals.idle_in_pools += idle;
  }
  return totals;
}

}  // namespace rollcage::fence
