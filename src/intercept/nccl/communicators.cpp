#include "intercept/nccl/communicators.hpp"

#include "recorder/collectives.hpp"
#include "support/peek.hpp"

namespace rollcage::intercept::nccl {

std::optional<uint32_t> Communicators::begin(uint64_t seed, int rank, int size) {
  std::unique_lock lock(mutex_);
  const uint64_t id = recorder::next_digest(seed, rank < 0 ? 0 : uses_[{seed, rank}]++);
  lock.unlock();
  return recorder::add_communicator(id, rank, size);
}

uint64_t Communicators::next_child(uint32_t parent, uint64_t way) {
  const std::lock_guard lock(mutex_);
  return recorder::next_digest(recorder::communicator_at(parent).id + way, ++children_[{parent, way}]);
}

void Communicators::name(uint32_t index, ncclComm_t handle) {
  const std::lock_guard lock(mutex_);
  indices_[handle] = index;
}

void Communicators::expect(uint32_t index, ncclComm_t* place) {
  const std::lock_guard lock(mutex_);
  std::erase_if(expected_, [&](const Expected& other) { return other.place == place; });
  expected_.push_back({index, place});
  expects_any_ = true;
}

// The program may have let go of a place once it had the handle, so that is only looked at, and never
// followed.
std::optional<uint32_t> Communicators::take_expected(ncclComm_t handle) {
  const auto found = std::ranges::find_if(expected_, [&](const Expected& expected) {
    return support::peek_words<1>(reinterpret_cast<uint64_t>(expected.place))[0] ==
           reinterpret_cast<uint64_t>(handle);
  });
  if (found == expected_.end()) return std::nullopt;
  const uint32_t index = indices_[handle] = found->index;
  expected_.erase(found);
  expects_any_ = !expected_.empty();
  return index;
}

void Communicators::arrive(ncclComm_t* place, const Questions& questions) {
  if (*place) find(*place, questions);
}

std::optional<uint32_t> Communicators::find(ncclComm_t handle, const Questions& questions) {
  std::unique_lock lock(mutex_);
  if (const auto known = indices_.find(handle); known != indices_.end()) return known->second;
  const auto index = handle ? take_expected(handle) : std::nullopt;
  lock.unlock();
  int rank = 0;
  int size = 0;
  if (index && questions.rank && questions.size && questions.rank(handle, &rank) == ncclSuccess &&
      questions.size(handle, &size) == ncclSuccess) {
    recorder::communicator_at(*index).size = size;
    recorder::communicator_at(*index).rank = rank;
  }
  return index;
}

void Communicators::end(ncclComm_t handle) {
  const std::lock_guard lock(mutex_);
  if (const auto known = indices_.extract(handle)) recorder::communicator_at(known.mapped()).ended = 1;
}

}  // namespace rollcage::intercept::nccl
