#include "intercept/driver/faults.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "intercept/driver/context_table.hpp"
#include "intercept/driver/devices.hpp"
#include "intercept/driver/own_dump.hpp"
#include "intercept/guard/delegated.hpp"
#include "intercept/guard/guard.hpp"
#include "intercept/python/notes.hpp"
#include "progress/dump_files.hpp"
#include "progress/stalls.hpp"
#include "recorder/store.hpp"
#include "rules/launches.hpp"
#include "rules/sticky.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::driver {
namespace {

struct Loss {
  // With dumps armed, the driver returns CUDA_ERROR_LAUNCH_FAILED for a failed assertion.
  bool by_assertion = false;
  bool by_time_out = false;
  std::string text;  // of its finding, for exceptions
};

// By context. One fault loses all that the process has on a device.
class Losses {
 public:
  static Losses& get() { return support::forever<Losses>(); }

  std::shared_ptr<const Loss> find(uint64_t context) {
    const std::lock_guard lock(mutex_);
    const auto found = losses_.find(context);
    return found == losses_.end() ? nullptr : found->second;
  }

  std::shared_ptr<const Loss> latest() {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

  void add(const std::vector<uint64_t>& contexts, Loss loss) {
    const std::lock_guard lock(mutex_);
    latest_ = std::make_shared<const Loss>(std::move(loss));
    for (const uint64_t context : contexts) losses_[context] = latest_;
  }

  // Whether there had been any.
  bool remove(uint64_t context) {
    const std::lock_guard lock(mutex_);
    losses_.erase(context);
    return std::exchange(latest_, nullptr) != nullptr;
  }

  // Held while a loss is looked into. A forked child cannot come to it, since its driver does not work.
  std::mutex examining;

 private:
  support::ForkSafeMutex mutex_;
  std::map<uint64_t, std::shared_ptr<const Loss>> losses_;
  std::shared_ptr<const Loss> latest_;
};

// Null for a new one.
std::shared_ptr<const Loss> known_loss(Call& call) {
  if (auto loss = Losses::get().find(call.context())) return loss;
  // Making a context fails with the old one's error, and a time-out ends the kernels of every device.
  auto latest = Losses::get().latest();
  const bool ended_by_us = latest && latest->by_time_out && call.result() == CUDA_ERROR_LAUNCH_FAILED;
  return ended_by_us || !call.thread().find_live(Kind::context, call.context()) ? latest : nullptr;
}

struct Extent {
  std::vector<uint64_t> lost;
  std::vector<uint64_t> healthy;
};

Extent find_extent(const KnownContext& failed, bool timed_out) {
  const auto fails_too = [&](const KnownContext& other) {
    if (failed.device >= 0 && other.device != failed.device) return false;
    const InContext current(other.handle);
    size_t unused = 0;
    return !current || rules::is_sticky(ask(real.cuMemGetInfo_v2, &unused, &unused));
  };
  Extent extent{{failed.handle}};
  for (const KnownContext& other : ContextTable::get().live()) {
    if (other.handle == failed.handle) continue;
    if (!is_lost(other.handle) && fails_too(other)) {
      extent.lost.push_back(other.handle);
    } else if (!timed_out) {
      extent.healthy.push_back(other.handle);
    }
  }
  return extent;
}

// Arguments that are too doubtful to warn of at a launch are worth naming once something has faulted.
void add_suspects(Finding& finding, Call& call, CUdevice device,
                  const std::vector<recorder::Call>& launches) {
  constexpr size_t kSuspectsShown = 6;
  constexpr uint64_t kAddressMask = (uint64_t{1} << 56) - 1;
  const bool reaches_pageable =
      attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, std::max(device, 0)) != 0;
  std::set<std::pair<recorder::Ref, uint64_t>> tried;
  size_t shown = 0;
  for (const recorder::Call& launch : launches) {
    if (launch.kernel.empty()) continue;
    for (const uint64_t pointer : launch.record.launch.pointers) {
      const std::pair key(launch.record.kernel, pointer);
      if (pointer == 0 || shown == kSuspectsShown || tried.contains(key)) continue;
      const auto stray = rules::find_stray(pointer >> 56, pointer & kAddressMask, call.tracker(),
                                           reaches_pageable || launch.record.launch.from_library);
      // A free that came after the launch waited for it, or was ordered after it.
      if (stray && stray->freed && stray->freed->ended->tick > launch.record.started) continue;
      tried.insert(key);
      if (!stray) continue;
      ++shown;
      rules::add_suspect(finding, support::shown_name(launch.kernel), *stray, launch.record.site);
    }
  }
}

// The finding about one loss.
class FaultReport {
 public:
  FaultReport(Call& call, bool timed_out)
      : call_(call),
        timed_out_(timed_out),
        context_(ContextTable::get().find(call.context())),
        extent_(find_extent(context_, timed_out)),
        recording_(recorder::own_recording()) {}

  // Sends the evidence to the supervisor, and records the loss.
  void send() {
    Loss loss{.by_time_out = timed_out_};
    describe();
    if (dumps_are_armed() && rules::is_kernel_fault(call_.result())) {
      if (delegated_) delegated_->hold();
      loss.by_assertion = await_dump(context_.device) && call_.result() == CUDA_ERROR_LAUNCH_FAILED;
    }
    if (loss.by_assertion) {
      call_.answer(CUDA_ERROR_ASSERT);
      describe();
    }
    if (delegated_ && delegated_->publish()) {
      loss.text = delegated_->enter_in_journal();
      delegated_.reset();
    }
    Losses::get().add(extent_.lost, std::move(loss));
  }

  // Where there is no supervisor to do it.
  void finish_here() {
    if (!delegated_) return;
    Finding& finding = delegated_->finding();
    std::vector<incident::File> files;
    if (user_settings().wants_gpu_dumps()) {
      const auto path = dumps_are_armed() ? support::Result<std::string>(claimed_dump(context_.device))
                                          : support::Error{"GPU core dumps could not be armed"};
      progress::add_dump(finding, listed_, recording_, extent_.healthy, path);
      if (auto bytes = path ? support::read_file(*path) : path)
        files.push_back({progress::kDumpFileName, std::move(*bytes)});
    }
    report(std::move(finding), std::move(files));
  }

 private:
  void describe() {
    const CUresult result = call_.result();
    recorder::own_recording().lost_with = recorder::intern(result_name(result));
    Finding finding = timed_out_
                          ? progress::kernel_timeout(recording_, call_.name(), user_settings().kernel_timeout)
                          : progress::device_fault(recording_, call_.name(), result_name(result),
                                                   rules::is_kernel_fault(result), extent_.healthy);
    listed_ = finding.details.size();
    if (!timed_out_)
      add_suspects(finding, call_, context_.device, progress::candidates(recording_, extent_.healthy));
    const char* outcome = timed_out_ ? "its kernels were ended, and the context is lost; returned"
                                     : "the context is lost; returned";
    if (!call_.describe_failure(finding, outcome)) return;
    if (delegated_) return delegated_->replace(std::move(finding));
    delegated_.emplace(std::move(finding),
                       incident::Delegation::Fault{gettid(), context_.device, listed_, extent_.healthy});
  }

  Call& call_;
  bool timed_out_;
  KnownContext context_;
  Extent extent_;
  recorder::Reader recording_;
  size_t listed_ = 0;
  std::optional<DelegatedFinding> delegated_;  // none if its rule is suppressed, and once it is published
};

}  // namespace

void follow_fault(Call& call) {
  call.record().in_flight = 0;
  auto loss = known_loss(call);
  if (!loss) {
    std::optional<FaultReport> fault;
    if (const std::lock_guard lock(Losses::get().examining); !known_loss(call)) {
      const auto latest = Losses::get().latest();
      fault.emplace(call, recorder::own_recording().timed_out != 0 && !(latest && latest->by_time_out))
          .send();
    }
    // The rest may need the GIL, which a thread that waits for that lock may hold.
    if (fault) fault->finish_here();
    loss = known_loss(call);
  }
  if (!loss) return;
  if (loss->by_assertion && call.result() == CUDA_ERROR_LAUNCH_FAILED) call.answer(CUDA_ERROR_ASSERT);
  if (std::exchange(call.thread().last_loss, loss) == loss) return;
  if (!loss->text.empty()) python::note_on_coming_exception(loss->text);
  // A dump makes every thread meet the error at once. Without one, a thread that is blocked would be well
  // ahead of a watchdog that polls, and have shown its traceback before that aborts.
  if (dumps_are_armed() && call.entry().role == recorder::Role::poll) usleep(300'000);
}

bool is_lost(uint64_t context) {
  return Losses::get().find(context) != nullptr;
}

void forget_fault(uint64_t context) {
  if (Losses::get().remove(context)) recorder::own_recording().timed_out = 0;
}

}  // namespace rollcage::intercept::driver
