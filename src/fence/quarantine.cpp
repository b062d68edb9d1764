#include "fence/quarantine.hpp"

#include <unistd.h>

namespace rollcage::fence {

void Quarantine::add_unchecked(Slot& slot) {
  Unchecked& unchecked = unchecked_[slot.stream.id];
  unchecked.slots.push_back(&slot);
  unchecked.bytes += slot.bytes;
}

void Quarantine::admit(Slot& slot) {
  Waiting waiting{&slot};
  bool waits = ended_streams_.poll() != CUDA_SUCCESS;
  const auto wait_for = [&](const Stream& stream) {
    if (!host_.is_live(stream)) return;
    waits = true;
    if (stream.thread != 0 && stream.thread != static_cast<uint32_t>(gettid())) {
      waiting.for_idle = true;
    } else {
      waiting.marks.add(stream, host_);
    }
  };
  // A framework's pool knows one stream for each array, and leaves the others to the program. The driver's
  // free comes after all uses.
  if (slot.array->kind == Kind::client) std::ranges::for_each(slot.array->other_streams, wait_for);
  const Stream& own = sweeper_.own_stream();
  if (slot.stream != own &&
      (slot.stream.thread != 0 || slot.stream.context != own.context || !host_.is_live(slot.stream)))
    wait_for(std::exchange(slot.stream, own));
  if (waits) {
    waiting_.push_back(std::move(waiting));
  } else {
    add_unchecked(slot);
  }
}

void Quarantine::admit_all() {
  for (Slot* slot : postponed_) admit(*slot);
  postponed_.clear();
  if (waiting_.empty() || ended_streams_.poll() != CUDA_SUCCESS) return;
  // Streams finish in order, so after a few that are not ready the rest will seldom be.
  int misses_left = 4;
  for (auto next = waiting_.begin(); next != waiting_.end() && misses_left > 0;) {
    if (!next->for_idle && next->marks.poll() == CUDA_SUCCESS) {
      add_unchecked(*next->slot);
      next = waiting_.erase(next);
    } else if (next->for_idle) {
      ++next;
    } else {
      waiting_.splice(waiting_.end(), waiting_, next++);
      --misses_left;
    }
  }
}

void Quarantine::sweep(const std::vector<Slot*>& unchecked, uint64_t budget) {
  using Task = Sweeper::Task;
  std::map<uint64_t, std::vector<Task>> by_stream;
  for (Slot* slot : unchecked) {
    by_stream[slot->stream.id].emplace_back(Task::Kind::retire, *slot);
    held_.push_back(slot);
    held_bytes_ += slot->bytes;
  }
  for (; held_bytes_ > budget; held_.pop_front()) {
    Slot& slot = *held_.front();
    const bool is_new = held_.size() <= unchecked.size();
    // Its first sweep may be in a stream that has ended since, which our own does not wait for.
    const bool is_ordered = slot.stream != sweeper_.own_stream() || slot.unfinished == 0;
    if (!is_new && is_ordered) by_stream[slot.stream.id].emplace_back(Task::Kind::release, slot);
    held_bytes_ -= slot.bytes;
    stock_.add_spare(slot);
  }
  for (const auto& [id, tasks] : by_stream) sweeper_.queue(tasks[0].slot->stream, tasks);
}

bool Quarantine::advance() {
  constexpr size_t kMostUnchecked = 30;
  constexpr double kSecondsOfSweep = 10e-6;
  admit_all();
  return std::erase_if(unchecked_, [&](const auto& entry) {
           const Unchecked& unchecked = entry.second;
           const bool is_due = unchecked.slots.size() >= kMostUnchecked || unchecked.bytes >= kBudget / 2 ||
                               allowance_.spend(kSecondsOfSweep);
           if (is_due) sweep(unchecked.slots, kBudget);
           return is_due;
         }) > 0;
}

void Quarantine::hurry(uint64_t budget) {
  admit_all();
  for (const auto& [id, unchecked] : std::exchange(unchecked_, {})) sweep(unchecked.slots, budget);
  sweep({}, budget);
}

void Quarantine::note_idle(uint64_t tick) {
  for (Waiting& waiting : waiting_) waiting.for_idle &= waiting.slot->array->freed->tick > tick;
}

void Quarantine::end_stream(const Stream& stream) {
  const Stream& own = sweeper_.own_stream();
  // During a capture the mark could break it, and the stream's work is then not waited for.
  if (!host_.is_capturing()) ended_streams_.add(stream, host_);
  if (const auto unchecked = unchecked_.extract(stream.id)) {
    for (Slot* slot : unchecked.mapped().slots) waiting_.push_back({slot});
  }
  const auto move = [&](Slot* slot) {
    if (slot->stream == stream) slot->stream = own;
  };
  std::ranges::for_each(postponed_, move);
  std::ranges::for_each(waiting_, move, &Waiting::slot);
  std::ranges::for_each(held_, move);
  stock_.move_spares(stream, own);
}

void Quarantine::forget_marks(uint64_t context) {
  ended_streams_.forget(context);
  for (Waiting& waiting : waiting_) waiting.marks.forget(context);
}

std::vector<Slot*> Quarantine::take_all() {
  std::vector<Slot*> all = std::exchange(postponed_, {});
  for (Waiting& waiting : std::exchange(waiting_, {})) {
    waiting.marks.drop();
    all.push_back(waiting.slot);
  }
  for (const auto& [id, unchecked] : std::exchange(unchecked_, {}))
    all.insert(all.end(), unchecked.slots.begin(), unchecked.slots.end());
  all.insert(all.end(), held_.begin(), held_.end());
  held_.clear();
  ended_streams_.drop();
  return all;
}

}  // namespace rollcage::fence
