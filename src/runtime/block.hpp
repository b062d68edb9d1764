#pragma once

#include "rollcage/detail.hpp"
#include "runtime/stream_state.hpp"

namespace rollcage::runtime::detail {

// A Buffer's memory. The Buffer owns it; a call that uses a view shares it until the work is queued.
struct Block {
  // From a pool, in the order of `stream`.
  Block(std::shared_ptr<PoolState> pool, std::shared_ptr<StreamState> stream, size_t bytes);
  // Pinned.
  Block(std::shared_ptr<ContextState> owner, size_t bytes);
  ~Block();

  bool pinned() const { return !home_; }
  bool is_released() const { return released.load(std::memory_order_relaxed); }
  const StreamState* home() const { return home_.get(); }
  // Orders the stream after the allocation, and the release after the stream.
  void use_on(const StreamState& stream) {
    if (&stream != home()) [[unlikely]]
      use_away(stream);
  }

  ContextState& context;
  const size_t size;
  CUdeviceptr address = 0;
  std::atomic<bool> released = false;

 private:
  void use_away(const StreamState& stream);

  const std::shared_ptr<void> owner_;  // the pool, or the context
  const std::shared_ptr<StreamState> home_;
  Users users_;
};

// `what` is like "argument 2".
[[noreturn]] void fail_released(std::string_view what);

std::shared_ptr<Block> hold(const Range& range, std::string_view what);

}  // namespace rollcage::runtime::detail
