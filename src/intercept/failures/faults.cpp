#include "intercept/failures/faults.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "clients/python/notes.hpp"
#include "cuda/codes.hpp"
#include "cuda/queries.hpp"
#include "diagnose/dump_files.hpp"
#include "diagnose/stalls.hpp"
#include "intercept/failures/culprit.hpp"
#include "intercept/failures/own_dump.hpp"
#include "intercept/failures/suspects.hpp"
#include "intercept/guard/delegated.hpp"
#include "intercept/guard/guard.hpp"
#include "recorder/store.hpp"
#include "rules/arguments.hpp"
#include "support/file.hpp"
#include "support/kernel.hpp"

namespace rollcage::intercept::failures {
namespace {

struct Loss {
  // With dumps armed, the driver returns CUDA_ERROR_LAUNCH_FAILED for a failed assertion.
  bool by_assertion = false;
  bool by_time_out = false;
  // Of its finding, for exceptions.
  std::string text;
  std::string rule;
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
    survivors_.clear();
  }

  void add_survivor(uint64_t context) {
    const std::lock_guard lock(mutex_);
    if (latest_) survivors_.insert(context);
  }

  // Whether it has been seen to work since the latest loss.
  bool has_survived(uint64_t context) {
    const std::lock_guard lock(mutex_);
    return survivors_.contains(context);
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
  std::set<uint64_t> survivors_;
};

// The loss that this thread has last met.
struct LastLoss : std::shared_ptr<const Loss> {};

// Null for a new one.
std::shared_ptr<const Loss> known_loss(CUresult result, uint64_t context, const rules::World& world) {
  if (auto loss = Losses::get().find(context)) return loss;
  // Making a context fails with the old one's error, and a time-out may end the kernels of every device.
  auto latest = Losses::get().latest();
  const bool ended_by_us = latest && latest->by_time_out && result == CUDA_ERROR_LAUNCH_FAILED &&
                           !Losses::get().has_survived(context);
  return ended_by_us || !world.thread.find_live(tracker::Kind::context, context) ? latest : nullptr;
}

std::vector<tracker::Object> seen_contexts(const tracker::Tracker& tracker) {
  std::vector<tracker::Object> contexts = tracker.objects.live(tracker::Kind::context);
  std::erase_if(contexts, [](const tracker::Object& context) { return !context.created.call; });
  return contexts;
}

// A call can fail for the loss of another device than its own, as one that makes a context there does.
uint64_t lost_context(uint64_t context, const tracker::Tracker& tracker) {
  const auto own = tracker.objects.find(context);
  if (!own || own->device == tracker::kNoDevice || Losses::get().find(context)) return context;
  std::vector<tracker::Object> others = seen_contexts(tracker);
  std::erase_if(others, [&](const tracker::Object& other) { return other.device == own->device; });
  if (others.empty() || state_of(context) != CUDA_SUCCESS) return context;
  const auto lost = std::ranges::find_if(
      others, [](const tracker::Object& other) { return cuda::is_sticky(state_of(other.handle)); });
  return lost == others.end() ? context : lost->handle;
}

struct Extent {
  int device = tracker::kNoDevice;
  std::vector<uint64_t> lost;
  std::vector<uint64_t> healthy;
};

Extent find_extent(uint64_t failed, bool timed_out, const tracker::Tracker& tracker) {
  Extent extent{tracker.objects.find(failed).value_or(tracker::Object()).device, {failed}};
  const auto fails_too = [&](const tracker::Object& other) {
    return (extent.device == tracker::kNoDevice || other.device == extent.device) &&
           state_of(other.handle) != CUDA_SUCCESS;
  };
  for (const tracker::Object& other : seen_contexts(tracker)) {
    if (other.handle == failed) continue;
    if (!Losses::get().find(other.handle) && fails_too(other)) {
      extent.lost.push_back(other.handle);
    } else if (!timed_out) {
      extent.healthy.push_back(other.handle);
    }
  }
  return extent;
}

// Whether a call that does not poll has met a loss since the last was forgotten.
std::atomic<bool> met_by_a_blocked_call;

bool a_call_is_blocked() {
  return std::ranges::any_of(
      recorder::Reader(recorder::own_recording()).calls_in_flight(),
      [](const recorder::RecordedCall& call) { return call.role != recorder::Role::poll; });
}

// A dump, or our look at the loss, makes the threads leave with the error together. Bare, one that is blocked
// would be well ahead of a watchdog that polls, and have shown its traceback before that aborts.
void let_blocked_threads_lead() {
  // In this order, since a call sets the flag before it is out of flight.
  if (!dumps_are_armed() && !a_call_is_blocked() && !met_by_a_blocked_call) return;
  for (int looks = 0; looks < 300 && a_call_is_blocked(); ++looks) usleep(10'000);
  sleep(1);
}

// The finding about one loss.
class FaultReport {
 public:
  FaultReport(const FailedCall& call, uint64_t context, const rules::World& world, bool timed_out)
      : call_(call),
        world_(world),
        timed_out_(timed_out),
        extent_(find_extent(context, timed_out, world.tracker)),
        recording_(recorder::own_recording()),
        launches_(diagnose::candidates(recording_, extent_.healthy)) {}

  // Sends the evidence to the supervisor, and records the loss.
  void send() {
    Loss loss{.by_time_out = timed_out_};
    const bool by_kernel = cuda::is_kernel_fault(call_.result);
    DumpedCause dumped;
    if (dumps_are_armed() && by_kernel) {
      describe(list_unfinished());
      if (delegated_) delegated_->hold();
      dumped = await_dump(extent_.device);
      loss.by_assertion = dumped.by_assertion && call_.result == CUDA_ERROR_LAUNCH_FAILED;
      if (loss.by_assertion) call_.result = CUDA_ERROR_ASSERT;
    }
    cuda::FaultReport heard =
        by_kernel && !timed_out_ ? cuda::take_fault_report(call_.result) : cuda::FaultReport();
    if (dumped.instruction) {
      heard.by_kernel = true;
      heard.instruction = dumped.instruction;
      heard.held = dumped.held;
    }
    describe(by_kernel && !timed_out_ ? account_for_fault(call_, heard, launches_, extent_.healthy, world_)
                                      : list_unfinished());
    forget_evidence();
    if (delegated_ && delegated_->publish()) {
      loss.text = delegated_->enter_in_journal();
      loss.rule = delegated_->finding().rule;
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
      const auto path = dumps_are_armed() ? support::Result<std::string>(claimed_dump(extent_.device))
                                          : support::Error{"GPU core dumps could not be armed"};
      diagnose::add_dump(finding, listing_, recording_, path);
      if (auto bytes = path ? support::read_file(*path) : path)
        files.push_back({diagnose::kDumpFileName, std::move(*bytes)});
    }
    report(std::move(finding), std::move(files));
  }

 private:
  FaultAccount list_unfinished() const {
    const CUresult result = call_.result;
    Finding finding = timed_out_ ? diagnose::kernel_timeout(recording_, call_.name,
                                                            user_settings().kernel_timeout, launches_)
                                 : diagnose::device_fault(recording_, call_.name, cuda::result_name(result),
                                                          cuda::is_kernel_fault(result), launches_);
    const size_t listed = finding.details.size();
    return {std::move(finding), {listed}};
  }

  void describe(FaultAccount account) {
    recorder::own_recording().lost_with =
        recorder::intern(cuda::result_name(call_.result), recorder::Need::call_or_error);
    Finding& finding = account.finding;
    listing_ = std::move(account.listing);
    listing_.healthy = extent_.healthy;
    if (!timed_out_ && listing_.kernels.empty())
      rules::add_suspects(finding, pointers_of(launches_), extent_.device, world_);
    const char* outcome = timed_out_ ? "its kernels were ended, and the context is lost; returned"
                                     : "the context is lost; returned";
    if (!call_.describe(finding, outcome)) return;
    incident::Delegation::Fault fault{support::thread_id(), dump_number(extent_.device), listing_.details,
                                      listing_.kernels, listing_.healthy};
    if (delegated_) return delegated_->replace(std::move(finding), std::move(fault));
    delegated_.emplace(std::move(finding), std::move(fault));
  }

  FailedCall call_;
  const rules::World& world_;
  bool timed_out_;
  Extent extent_;
  recorder::Reader recording_;
  std::vector<recorder::RecordedCall> launches_;
  diagnose::Listing listing_;
  std::optional<DelegatedFinding> delegated_;  // none if its rule is suppressed, and once it is published
};

}  // namespace

CUresult follow_fault(FailedCall call, uint64_t context, const rules::World& world) {
  if (!call.record.polls) met_by_a_blocked_call = true;
  call.record.in_flight = 0;
  context = lost_context(context, world.tracker);
  auto loss = known_loss(call.result, context, world);
  if (!loss) {
    std::optional<FaultReport> fault;
    if (const std::lock_guard lock(Losses::get().examining); !known_loss(call.result, context, world)) {
      const auto latest = Losses::get().latest();
      const bool timed_out = recorder::own_recording().timed_out != 0 && !(latest && latest->by_time_out);
      fault.emplace(call, context, world, timed_out).send();
    }
    // The rest may need the GIL, which a thread that waits for that lock may hold.
    if (fault) fault->finish_here();
    loss = known_loss(call.result, context, world);
  }
  if (!loss) return call.result;
  if (loss->by_assertion && call.result == CUDA_ERROR_LAUNCH_FAILED) call.result = CUDA_ERROR_ASSERT;
  std::shared_ptr<const Loss>& last = support::PerThread<LastLoss>::get();
  if (std::exchange(last, loss) == loss) return call.result;
  if (!loss->text.empty()) clients::python::note_on_coming_exception(loss->text, loss->rule);
  if (call.record.polls) let_blocked_threads_lead();
  return call.result;
}

CUresult state_of(uint64_t context) {
  const cuda::InContext current(context);
  if (!current) return CUDA_ERROR_INVALID_CONTEXT;
  size_t unused = 0;
  const CUresult result = cuda::ask(cuda::real.cuMemGetInfo_v2, &unused, &unused);
  return cuda::is_sticky(result) ? result : CUDA_SUCCESS;
}

void note_working(uint64_t context) {
  Losses::get().add_survivor(context);
}

std::vector<tracker::Object> working_contexts(const tracker::Tracker& tracker) {
  std::vector<tracker::Object> contexts = seen_contexts(tracker);
  std::erase_if(contexts, [](const tracker::Object& context) { return Losses::get().find(context.handle); });
  return contexts;
}

void forget_fault(uint64_t context) {
  if (!Losses::get().remove(context)) return;
  recorder::own_recording().timed_out = 0;
  met_by_a_blocked_call = false;
}

}  // namespace rollcage::intercept::failures
