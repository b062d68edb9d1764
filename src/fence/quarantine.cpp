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
  bool waits = !ended_streams_.are_passed();
  const auto wait_for = [&](const Stream& stream) {
    if (!host_.is_live(stream)) return;
    waits = true;
    waiting.marks.add(stream, host_);
  };
  const Stream& own = sweeper_.own_stream();
  // A framework's pool knows one stream for each array, and leaves the others to the program. The driver's
  // free comes after all uses, or with no stream after all work.
  if (slot.array->kind == Kind::client) std::ranges::for_each(slot.array->other_streams, wait_for);
  if (slot.stream.id == 0) {
    std::ranges::for_each(host_.streams_of(own.context), wait_for);
    slot.stream = own;
  }
  // Any thread may be the one that finds a wait to be over.
  const bool stays = slot.stream.context == own.context && host_.is_live(slot.stream) &&
                     (slot.stream.thread == 0 || (is_reachable(slot.stream) && !waits));
  if (slot.stream != own && !stays) wait_for(std::exchange(slot.stream, own));
  if (waits) {
    waiting_bytes_ += slot.bytes;
    waiting_.push_back(std::move(waiting));
  } else {
    add_unchecked(slot);
  }
}

void Quarantine::admit_all() {
  for (Slot* slot : postponed_) admit(*slot);
  postponed_.clear();
  if (waiting_.empty() || !ended_streams_.are_passed()) return;
  // Streams finish in order, so after a few that are not ready the rest will seldom be.
  for (size_t misses_left = std::min<size_t>(4, waiting_.size()); !waiting_.empty() && misses_left > 0;) {
    if (waiting_.front().marks.are_passed()) {
      waiting_bytes_ -= waiting_.front().slot->bytes;
      add_unchecked(*waiting_.front().slot);
      waiting_.pop_front();
    } else {
      waiting_.splice(waiting_.end(), waiting_, waiting_.begin());
      --misses_left;
    }
  }
}

void Quarantine::sweep(const std::vector<Slot*>& unchecked, uint64_t budget) {
  std::map<uint64_t, std::vector<Sweeper::Task>> by_stream;
  for (Slot* slot : unchecked) {
    by_stream[slot->stream.id].emplace_back(Sweeper::Task::Kind::retire, *slot);
    held_.push_back(slot);
    held_bytes_ += slot->bytes;
  }
  for (; held_bytes_ > budget; held_.pop_front()) {
    Slot& slot = *held_.front();
    const bool is_new = held_.size() <= unchecked.size();
    // Its first sweep may be in a stream that has ended since, which our own does not wait for.
    const bool is_ordered = slot.stream != sweeper_.own_stream() || slot.unfinished == 0;
    if (!is_new && is_ordered && is_reachable(slot.stream))
      by_stream[slot.stream.id].emplace_back(Sweeper::Task::Kind::release, slot);
    held_bytes_ -= slot.bytes;
    stock_.add_spare(slot);
  }
  for (const auto& [id, tasks] : by_stream) sweeper_.queue(tasks[0].slot->stream, tasks);
}

bool Quarantine::advance(uint64_t idle_bytes) {
  constexpr size_t kMostUnchecked = 32;
  constexpr double kSecondsOfSweep = 10e-6;
  // Each size comes to have slots enough to fill the quarantine, which a large program would feel.
  const uint64_t budget = idle_bytes > 2 * kBudget ? kBudget / 4 : kBudget;
  admit_all();
  return std::erase_if(unchecked_, [&](const auto& entry) {
           const Unchecked& unchecked = entry.second;
           const bool is_due = unchecked.slots.size() >= kMostUnchecked || unchecked.bytes >= kBudget / 2 ||
                               unchecked.slots[0]->stream.thread != 0 || allowance_.spend(kSecondsOfSweep);
           if (is_due) sweep(unchecked.slots, budget);
           return is_due;
         }) > 0;
}

void Quarantine::hurry(uint64_t budget) {
  admit_all();
  for (const auto& [id, unchecked] : std::exchange(unchecked_, {})) sweep(unchecked.slots, budget);
  sweep({}, budget);
}

void Quarantine::give_up_held() {
  for (Slot* slot : std::exchange(held_, {})) stock_.add_spare(*slot);
  held_bytes_ = 0;
}

void Quarantine::end_stream(const Stream& stream) {
  const Stream& own = sweeper_.own_stream();
  if (!host_.is_barred()) ended_streams_.are_passed();
  // Unlike a question, a mark in another stream breaks no capture.
  if (!host_.is_captured(stream)) ended_streams_.add(stream, host_);
  if (const auto unchecked = unchecked_.extract(stream.id)) {
    for (Slot* slot : unchecked.mapped().slots) waiting_.push_back({slot});
    waiting_bytes_ += unchecked.mapped().bytes;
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
