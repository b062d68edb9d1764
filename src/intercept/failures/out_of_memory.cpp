#include "intercept/failures/out_of_memory.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <set>
#include <sstream>

#include "clients/python/notes.hpp"
#include "cuda/device_memory.hpp"
#include "cuda/driver.hpp"
#include "findings/catalogue/memory.hpp"
#include "findings/text.hpp"
#include "intercept/guard/delegated.hpp"
#include "intercept/guard/guard.hpp"
#include "recorder/reader.hpp"
#include "recorder/store.hpp"
#include "rules/out_of_memory.hpp"
#include "support/kernel.hpp"
#include "support/ticks.hpp"

namespace rollcage::intercept::failures {
namespace {

// For the exception to come, and then for a retry.
constexpr double kSecondsAwaited = 10;

std::string users_line(uint64_t site_id) {
  findings::Site site{recorder::line_of(site_id)};
  recorder::Reader(recorder::own_recording()).expand(site);
  return line_or_id(site);
}

Finding account_for(const rules::Shortage& shortage, const tracker::Tracker& tracker) {
  std::map<uint64_t, std::string> lines;
  return rules::out_of_memory(shortage, tracker.history, [&](uint64_t site) {
    const auto known = lines.find(site);
    return known != lines.end() ? known->second : lines[site] = users_line(site);
  });
}

struct HeldShortage {
  bool is_recent() const {
    return support::seconds_between(shortage.tick, support::ticks()) < kSecondsAwaited;
  }

  rules::Shortage shortage;
  std::string line;
  int thread;
  DelegatedFinding delegated;
};

class Shortages {
 public:
  static Shortages& get() { return support::forever<Shortages>(); }

  void add(HeldShortage held, tracker::Tracker& tracker) {
    const std::lock_guard lock(mutex_);
    owner_ = getpid();
    tracker_ = &tracker;
    withdraw(unraised_);
    held.delegated.hold_for_failure();
    unraised_.emplace(std::move(held));
    is_holding_ = true;
    tracker.history.hasten();
  }

  bool awaits_exception() {
    if (owner_ != getpid()) return false;
    const std::lock_guard lock(mutex_);
    return unraised_ && unraised_->is_recent();
  }

  // Returns the note for the exception. `caches` is as python/guest/out_of_memory.py writes it.
  std::string raise(std::string_view caches) {
    const std::lock_guard lock(mutex_);
    if (!unraised_) return {};
    raised_ && raised_->line == unraised_->line ? withdraw(raised_) : show(raised_);
    HeldShortage& held = raised_.emplace(*std::exchange(unraised_, std::nullopt));
    std::istringstream lines{std::string(caches)};
    for (rules::Shortage::Cached cached; lines >> cached.framework >> cached.address >> cached.size;)
      held.shortage.cached.push_back(cached);
    Finding finding = account_for(held.shortage, *tracker_);
    finding.at = held.delegated.finding().at;
    finding.outcome = "the program was given an exception";
    held.delegated.finding() = finding;
    if (shown_lines_.contains(held.line)) {
      withdraw(raised_);
    } else if (!held.delegated.hold()) {
      show(raised_);
    }
    const recorder::Reader recording(recorder::own_recording());
    for (findings::Site* site : finding.sites()) recording.expand(*site);
    return to_text(finding, "");
  }

  // Returns whether any is still held.
  bool follow(const tracker::Moment& moment, uint64_t size) {
    if (!is_holding_) return false;
    const std::lock_guard lock(mutex_);
    if (unraised_ && (unraised_->thread == support::thread_id() || size >= unraised_->shortage.wanted ||
                      !unraised_->is_recent()))
      withdraw(unraised_);
    if (raised_ && !raised_->is_recent()) show(raised_);
    if (raised_ && (size == raised_->shortage.wanted || users_line(moment.site) == raised_->line))
      withdraw(raised_);
    return is_holding_ = unraised_ || raised_;
  }

  void settle() {
    if (owner_ != getpid()) return;
    const std::lock_guard lock(mutex_);
    show(raised_);
  }

 private:
  static void withdraw(std::optional<HeldShortage>& held) {
    if (held) held->delegated.withdraw();
    held.reset();
  }

  void show(std::optional<HeldShortage>& held) {
    if (!held) return;
    shown_lines_.insert(held->line);
    if (held->delegated.publish()) {
      held->delegated.enter_in_journal();
    } else {
      report_earlier(held->delegated.finding());
    }
    held.reset();
  }

  std::mutex mutex_;  // a forked child stays away
  std::atomic<pid_t> owner_ = 0;
  std::atomic<bool> is_holding_ = false;
  const tracker::Tracker* tracker_ = nullptr;
  std::optional<HeldShortage> unraised_;
  std::optional<HeldShortage> raised_;
  std::set<std::string> shown_lines_;
};

uint64_t idle_in_pools(int device, const tracker::Tracker& tracker) {
  CUmemoryPool usual = nullptr;
  std::set<uint64_t> pools;
  if (cuda::ask(cuda::real.cuDeviceGetDefaultMemPool, &usual, device) == CUDA_SUCCESS)
    pools.insert(cuda::word(usual));
  for (const tracker::Object& pool : tracker.objects.live(tracker::Kind::pool)) {
    if (pool.device == device) pools.insert(pool.handle);
  }
  uint64_t idle = 0;
  for (const uint64_t pool : pools) idle += cuda::idle_in_pool(pool);
  return idle;
}

}  // namespace

void note_shortage(const FailedCall& call, int device, uint64_t wanted, uint64_t for_guarding,
                   tracker::Tracker& tracker) {
  if (user_settings().suppresses(findings::kOutOfMemory.id)) return;
  // Some of the driver's answers would break a capture.
  const bool may_ask = !tracker.captures.any();
  const cuda::DeviceMemory memory = cuda::memory_of_device(device, may_ask);
  rules::Shortage shortage{.call = call.name,
                           .wanted = wanted,
                           .tick = support::ticks(),
                           .device = device,
                           .blocks = tracker.memory_of(device),
                           .total = memory.total,
                           .free = memory.free,
                           .stack_bytes = memory.stack_bytes,
                           .resident_threads = memory.resident_threads,
                           .idle_in_pools = may_ask ? idle_in_pools(device, tracker) : 0,
                           .for_guarding = for_guarding,
                           .own = memory.own};
  std::erase_if(shortage.blocks, [](const tracker::Block& block) { return !block.takes_device_memory(); });
  for (const auto& [pid, bytes] : memory.others) shortage.others.emplace_back(pid, bytes);
  Finding finding = account_for(shortage, tracker);
  finding.at.id = call.record.site;
  finding.outcome = "the driver returned CUDA_ERROR_OUT_OF_MEMORY, and the process then failed";
  Shortages::get().add({std::move(shortage), users_line(call.record.site), support::thread_id(),
                        DelegatedFinding(std::move(finding))},
                       tracker);
  static constexpr clients::python::ShortageWatcher kWatcher{
      [] { return Shortages::get().awaits_exception(); },
      [](std::string_view caches) { return Shortages::get().raise(caches); }};
  clients::python::watch_for_shortage(kWatcher);
}

void follow_allocation(tracker::Tracker& tracker, const tracker::Moment& moment, uint64_t size) {
  tracker.history.sample(tracker.device);
  if (Shortages::get().follow(moment, size)) tracker.history.hasten();
}

void settle_shortage() {
  Shortages::get().settle();
}

}  // namespace rollcage::intercept::failures
