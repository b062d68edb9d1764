#include "runtime/unfinished_kernels.hpp"

#include <map>

namespace rollcage::runtime::detail {

bool UnfinishedKernels::add(const Name& kernel) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[kernel.get()];
  const bool is_new = !entry.name;
  if (is_new) entry.name = kernel;
  ++launched_;
  if (entry.last <= finished_) entry.first = launched_;
  entry.last = launched_;
  recent_[place_of(kernel)].store(kernel.get(), std::memory_order_relaxed);
  return is_new;
}

void UnfinishedKernels::forget_recent() {
  for (auto& place : recent_) place.store(nullptr, std::memory_order_relaxed);
}

uint64_t UnfinishedKernels::checkpoint() {
  const std::lock_guard lock(mutex_);
  forget_recent();
  return launched_;
}

void UnfinishedKernels::mark(const Name& kernel, CUstream stream) {
  const std::lock_guard lock(mutex_);
  drop_passed_marks();
  Mark& mark = marks_.emplace_back(Mark{kernel, launched_, nullptr});
  const CUresult made = cuda::real.cuEventCreate(&mark.event, CU_EVENT_DISABLE_TIMING);
  if (made != CUDA_SUCCESS) marks_.pop_back();
  check(made, "cuEventCreate");
  check(cuda::real.cuEventRecord(marks_.back().event, stream), "cuEventRecord");
}

void UnfinishedKernels::drop_passed_marks() {
  for (; !marks_.empty() && cuda::real.cuEventQuery(marks_.front().event) == CUDA_SUCCESS;
       marks_.pop_front()) {
    finished_ = std::max(finished_, marks_.front().launch);
    cuda::real.cuEventDestroy_v2(marks_.front().event);
  }
}

void UnfinishedKernels::drop_marks() {
  for (; !marks_.empty(); marks_.pop_front()) cuda::real.cuEventDestroy_v2(marks_.front().event);
}

void UnfinishedKernels::finished(uint64_t launch) {
  constexpr size_t kMostKept = 256;
  const std::lock_guard lock(mutex_);
  finished_ = std::max(finished_, launch);
  drop_passed_marks();
  if (entries_.size() <= kMostKept) return;
  forget_recent();  // another name may come to have an erased one's address
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.last <= finished_; });
}

std::vector<std::string> UnfinishedKernels::unfinished(uint64_t launch) {
  const std::lock_guard lock(mutex_);
  drop_passed_marks();
  // After a fault no event can be read, and then the marks say nothing.
  if (!marks_.empty() && marks_.front().launch <= launch &&
      cuda::real.cuEventQuery(marks_.front().event) == CUDA_ERROR_NOT_READY)
    return {*marks_.front().name};
  std::map<uint64_t, const std::string*> by_age;
  for (const auto& [name, entry] : entries_) {
    if (launch > finished_ && entry.last > finished_ && entry.first <= launch) by_age[entry.first] = name;
  }
  std::vector<std::string> names;
  names.reserve(by_age.size());
  for (const auto& [first, name] : by_age) names.push_back(*name);
  return names;
}

}  // namespace rollcage::runtime::detail
