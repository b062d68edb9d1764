#include "tracker/blocks.hpp"

#include <array>

namespace rollcage::tracker {

std::string_view name(Memory memory) {
  constexpr std::array<std::string_view, 8> kNames{
      "device memory", "pitched memory",  "stream-ordered memory", "managed memory",
      "mapped memory", "imported memory", "pinned memory",         "registered memory"};
  return kNames[static_cast<size_t>(memory)];
}

Blocks::Map::iterator Blocks::first_ending_after(uint64_t address) const {
  if (latest_ != blocks_.end() && address - latest_->first < latest_->second.size) return latest_;
  auto next = blocks_.upper_bound(address);
  if (next != blocks_.begin() && std::prev(next)->second.end() > address) latest_ = --next;
  return next;
}

void Blocks::note_gone(const Block& block) {
  if (block.ended) {
    --ended_;
  } else {
    epoch_.store(epoch() + 1, std::memory_order_release);
  }
}

Blocks::Map::iterator Blocks::erase_overlapping(Map::iterator from, uint64_t end) {
  latest_ = blocks_.end();
  for (; from != blocks_.end() && from->first < end; from = blocks_.erase(from)) note_gone(from->second);
  return from;
}

void Blocks::add(const Block& block) {
  if (block.size == 0) return;
  const std::lock_guard lock(mutex_);
  ever_used_.store(true, std::memory_order_relaxed);
  const auto first = first_ending_after(block.base);
  if (first != blocks_.end() && first->first == block.base && first->second.size >= block.size) {
    note_gone(first->second);
    first->second = block;
  } else {
    latest_ = blocks_.emplace_hint(erase_overlapping(first, block.end()), block.base, block);
  }
}

void Blocks::forget(uint64_t base, uint64_t size) {
  const std::lock_guard lock(mutex_);
  erase_overlapping(first_ending_after(base), base + size);
}

void Blocks::end_one(Block& block, const Moment& moment, uint64_t before) {
  if (block.ended || block.serial >= before) return;
  note_gone(block);
  block.ended = moment;
  ++ended_;
}

void Blocks::bound_memory() {
  if (ended_ <= 2 * kEndedKept) return;
  ended_ = forget_oldest_ended(blocks_);
  latest_ = blocks_.end();
}

void Blocks::end_range(uint64_t base, uint64_t size, const Moment& moment, uint64_t before) {
  const std::lock_guard lock(mutex_);
  for (auto entry = first_ending_after(base); entry != blocks_.end() && entry->first < base + size; ++entry) {
    end_one(entry->second, moment, before);
    if (entry->second.end() >= base + size) break;
  }
  bound_memory();
}

void Blocks::end_owned(uint64_t context, const Moment& moment, uint64_t before) {
  const std::lock_guard lock(mutex_);
  for (auto& [base, block] : blocks_) {
    if (block.context == context) end_one(block, moment, before);
  }
  bound_memory();
}

std::optional<Block> Blocks::find(uint64_t address) const {
  if (!ever_used_.load(std::memory_order_relaxed)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = first_ending_after(address);
  return found != blocks_.end() && found->first <= address ? std::optional(found->second) : std::nullopt;
}

size_t Blocks::size() const {
  const std::lock_guard lock(mutex_);
  return blocks_.size();
}

}  // namespace rollcage::tracker
