#pragma once

#include "clients/arrays.hpp"
#include "fence/fence.hpp"
#include "fence/sharing.hpp"
#include "intercept/driver/state.hpp"

namespace rollcage::intercept::driver {

// Joins the fence to the tracker and the frameworks, and reports what it finds. There is one under
// --guard-memory. A forked child may call only what clients::Arrays has, and is then served nothing.
class GuardedMemory final : public clients::Arrays {
 public:
  explicit GuardedMemory(tracker::Tracker& tracker);

  fence::Fence& fence() { return fence_; }
  fence::Ledger& ledger() { return fence_.ledger(); }
  fence::Exports& exports() { return exports_; }

  // `id` is as the recorder names it.
  static fence::Stream stream_of(uint64_t context, uint64_t id);
  static bool is_filling_pool();
  // The array that share_instead() has named, else that address.
  static uint64_t shared_for(uint64_t address);

  // 0 if the driver must serve it.
  uint64_t allocate(const fence::Request& request);
  // Counts one that the driver is to serve.
  void leave(fence::Unguarded reason, uint64_t size);
  // With no id the stream is the whole context, as for cuMemFree.
  CUresult free(uint64_t address, const fence::Stream& stream, const tracker::Moment& moment);
  // After any wait or poll of the program's has succeeded.
  void after_wait(const recorder::CallRecord& call);
  // Of one context, or with 0 of all. False if a capture was in the way.
  bool check_all(uint64_t context = 0);
  // Adds to the references that the program is seen to hold on a primary context, and returns them.
  int count_primary(CUdevice device, int change) { return primary_references_.at(device) += change; }
  // Whether any memory has gone back to the driver.
  bool reclaim(bool waits = true) noexcept;

  uint64_t allocate(const Order& order, uint64_t size) noexcept override;
  void count_in_pool(uint64_t size) noexcept override;
  void fill_pool(bool on) noexcept override;
  bool covers(uint64_t address) noexcept override { return ledger().covers(address); }
  void free(const char* client, uint64_t address) noexcept override;
  void use_in(const Order& order, uint64_t address) noexcept override;
  std::pair<uint64_t, uint64_t> extent_of(uint64_t address) noexcept override;
  void share_instead(uint64_t address) noexcept override;
  void empty_cache() noexcept override { reclaim(); }
  tracker::Usage usage(const char* client, int device, void (*change)(tracker::Usage&)) noexcept override;

 private:
  fence::Stream stream_of(const Order& order) const;
  void arrange_finish();
  void finish() noexcept;

  tracker::Tracker& tracker_;
  fence::Fence fence_;
  fence::Exports exports_{fence_.ledger()};
  std::array<std::atomic<int>, tracker::Tracker::kDevices> primary_references_{};
  std::atomic<bool> will_finish_ = false;
  std::atomic<bool> has_finished_ = false;
};

}  // namespace rollcage::intercept::driver
