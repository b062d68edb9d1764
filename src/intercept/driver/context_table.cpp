#include "intercept/driver/context_table.hpp"

namespace rollcage::intercept::driver {

void ContextTable::add(const KnownContext& context) {
  const std::lock_guard lock(mutex_);
  contexts_[context.handle] = context;
}

KnownContext ContextTable::find(uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const auto found = contexts_.find(handle);
  return found == contexts_.end() ? KnownContext{handle} : found->second;
}

std::vector<KnownContext> ContextTable::live() {
  std::vector<KnownContext> all;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [handle, context] : contexts_) all.push_back(context);
  }
  std::erase_if(all, [](const KnownContext& context) {
    return !ThreadState::get().find_live(Kind::context, context.handle);
  });
  return all;
}

}  // namespace rollcage::intercept::driver
