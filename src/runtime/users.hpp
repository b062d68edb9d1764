#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/context_state.hpp"

namespace rollcage::runtime::detail {

// A stream as its users remember it. It outlives the stream without keeping it, so that a long-lived buffer
// does not hold on to every stream that ever touched it.
class Lane {
 public:
  void open(CUstream stream) { stream_ = stream; }
  // Hands what is still queued over to the janitor, and destroys the stream.
  void close(CUstream janitor);
  bool closed() const { return stream_ == nullptr; }
  // Makes the janitor wait for what is queued.
  void hand_over(CUstream janitor);

 private:
  std::mutex mutex_;
  std::atomic<CUstream> stream_ = nullptr;
};

// The streams that have used a block or a module.
class Users {
 public:
  // At a lane's first use, makes `stream`, which is that lane's, wait for `origin` unless that is null.
  void add(const ContextState& context, const std::shared_ptr<Lane>& lane, CUstream stream,
           CUstream origin = nullptr);

  // These two are for a destructor, when no one else can add.
  bool any() const { return !lanes_.empty(); }
  void hand_over(CUstream janitor) const;

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Lane>> lanes_;
};

}  // namespace rollcage::runtime::detail
