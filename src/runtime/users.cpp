#include "runtime/users.hpp"

#include <algorithm>

namespace rollcage::runtime::detail {

void Lane::close(CUstream janitor) {
  const std::lock_guard lock(mutex_);
  order_after(janitor, stream_);
  cuda::real.cuStreamDestroy_v2(stream_.exchange(nullptr));
}

void Lane::hand_over(CUstream janitor) {
  const std::lock_guard lock(mutex_);
  if (!closed()) order_after(janitor, stream_);
}

void Users::add(const ContextState& context, const std::shared_ptr<Lane>& lane, CUstream stream,
                CUstream origin) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(lanes_, lane) != lanes_.end()) return;
  if (origin) {
    const Current current(context);
    order_after(stream, origin);
  }
  std::erase_if(lanes_, [](const auto& known) { return known->closed(); });
  lanes_.push_back(lane);
}

void Users::hand_over(CUstream janitor) const {
  for (const auto& lane : lanes_) lane->hand_over(janitor);
}

}  // namespace rollcage::runtime::detail
