#pragma once

#include <shared_mutex>
#include <variant>

#include "fence/quarantine.hpp"

namespace rollcage::fence {

// Why an array is left to the driver or to its framework's pool.
enum class Unguarded : uint8_t { short_of_memory, for_graph_or_pool, unsupported };

// The arrays of one context. Any thread may use it, whatever context it has current. What a function finds
// on its way is added to `damages`.
class Heap {
 public:
  // Whoever holds `gate` alone keeps every heap from calling the driver.
  Heap(Ledger& ledger, const Host& host, std::shared_mutex& gate, uint64_t context,
       const CUmemAllocationProp& properties);

  uint64_t context() const { return context_; }
  int device() const { return device_; }
  bool has_ended() const { return has_ended_; }

  // The array's address.
  std::variant<uint64_t, Unguarded> allocate(const Request& request, Damages& damages);
  // These two take a slot that the ledger has ended. The second waits for the context, as cuMemFree does.
  void free_in(const Stream& stream, Slot& slot, Damages& damages);
  CUresult free_now(Slot& slot, Damages& damages);

  // The program has waited, from that tick, for a stream or with no id for the context.
  void after_wait(const Stream& stream, uint64_t tick, Damages& damages);
  void collect(Damages& damages);
  // Waits a few seconds at most for all work, and checks every array. An error says why it could not.
  CUresult check_all(Damages& damages);
  // Gives the memory of freed arrays back to the driver, and says whether there was any. Unless it
  // `waits`, only of those that the GPU is done with.
  bool reclaim(bool waits, Damages& damages);
  void grant(int device);

  // The caller of these holds the gate.
  void end_stream(const Stream& stream);
  void note_ended(uint64_t context);

 private:
  class Entered;

  bool can_work() const { return !has_ended_ && sweeper_.failure() == CUDA_SUCCESS && !host_.is_barred(); }
  bool start();
  void mark_foreign_streams();
  bool advance() { return quarantine_.advance(stock_.bytes() - live_bytes_); }
  std::variant<uint64_t, Unguarded> try_to_allocate(const Request& request, Damages& damages);
  Slot* make_slot(uint64_t size);
  bool can_spare_a_page();
  // Nothing if it may not.
  std::optional<CUresult> wait_for_context() const;

  Ledger& ledger_;
  const Host& host_;
  std::shared_mutex& gate_;
  const uint64_t context_;
  const int device_;
  std::atomic<bool> has_ended_ = false;

  std::mutex mutex_;
  Stock stock_;
  Sweeper sweeper_{ledger_, host_};
  Quarantine quarantine_{stock_, sweeper_, host_};
  std::optional<bool> has_started_;
  uint64_t capacity_ = 0;    // of the device
  uint64_t live_bytes_ = 0;  // with their slack
  uint64_t peak_bytes_ = 0;
  uint64_t slack_bytes_ = 0;
  uint64_t short_at_ = 0;  // the tick at which the device was last found nearly full
  Marks foreign_;          // in other contexts' streams that have been given our arrays
  Allowance allowance_{0.01, 200e-6, 4e-3};
};

}  // namespace rollcage::fence
