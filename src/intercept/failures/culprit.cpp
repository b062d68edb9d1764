#include "intercept/failures/culprit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "cuda/codes.hpp"
#include "cuda/driver.hpp"
#include "diagnose/running.hpp"
#include "diagnose/unfinished.hpp"
#include "findings/catalogue/progress.hpp"
#include "intercept/failures/machine_code.hpp"
#include "intercept/failures/suspects.hpp"
#include "recorder/store.hpp"
#include "rules/overruns.hpp"
#include "support/peek.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::intercept::failures {
namespace {

using Access = cuda::FaultReport::Access;
using findings::Detail;
using recorder::RecordedCall;
using rules::Suspect;

constexpr size_t kSuspectsShown = 6;

// By us or by the user. The GPU then runs on after a fault, so the words are read at its first sign.
bool any_dumps_are_armed() {
  const auto is_on = [](const char* name) {
    return std::getenv(name) && std::getenv(name) != std::string_view("0");
  };
  return is_on("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") || is_on("CUDA_ENABLE_USER_TRIGGERED_COREDUMP");
}

struct Snapshot {
  uint64_t taken = 0;
  std::map<uint64_t, std::optional<uint32_t>> words;
};

struct FirstSign {
  support::ForkSafeMutex mutex;
  Snapshot snapshot;
};

void take_snapshot() {
  if (!any_dumps_are_armed()) return;
  Snapshot snapshot{support::ticks()};
  const auto read = [&](uint64_t address) {
    return snapshot.words[address] = support::peek_device_word(address);
  };
  (void)diagnose::running_launches(recorder::Reader(recorder::own_recording()), read);
  auto& first = support::forever<FirstSign>();
  const std::lock_guard lock(first.mutex);
  if (first.snapshot.taken == 0) first.snapshot = std::move(snapshot);
}

support::Result<diagnose::Running> running_at_fault(const recorder::Reader& recording,
                                                    std::span<const uint64_t> healthy) {
  if (!any_dumps_are_armed())
    return diagnose::running_launches(recording, support::peek_device_word, healthy);
  auto& first = support::forever<FirstSign>();
  std::unique_lock lock(first.mutex);
  Snapshot snapshot = std::exchange(first.snapshot, {});
  lock.unlock();
  if (snapshot.taken == 0) return support::Error{"with core dumps armed, the GPU ran on after the fault"};
  return diagnose::running_launches(
      recording, [&](uint64_t address) { return snapshot.words[address]; }, healthy, snapshot.taken);
}

// What follows the name of the kernel.
std::string deed(CUresult result, const cuda::FaultReport& report) {
  if (report.out_of_range) return "went outside its shared or local memory";
  switch (result) {
    case CUDA_ERROR_ASSERT: return "failed an assertion";
    case CUDA_ERROR_MISALIGNED_ADDRESS: return "used a misaligned address";
    case CUDA_ERROR_INVALID_ADDRESS_SPACE: return "used an address of the wrong kind of memory";
    case CUDA_ERROR_ILLEGAL_INSTRUCTION: return "met an illegal instruction";
    case CUDA_ERROR_HARDWARE_STACK_ERROR: return "overran or corrupted its stack";
    case CUDA_ERROR_INVALID_PC: return "jumped to an address that holds no code";
    case CUDA_ERROR_ILLEGAL_ADDRESS: break;
    default: return fmt::format("failed with {}", cuda::result_name(result));
  }
  if (report.access == Access::unknown) return "used an illegal address";
  const char* verb = report.access == Access::read    ? "read"
                     : report.access == Access::write ? "wrote to"
                                                      : "did an atomic operation on";
  return fmt::format("{} {}", verb, report.unmapped ? "unmapped memory" : "memory that does not allow it");
}

std::string_view access_name(Access access) {
  constexpr std::string_view kNames[] = {"", "read", "write", "atomic"};
  return kNames[static_cast<size_t>(access)];
}

class Inquiry {
 public:
  Inquiry(const FailedCall& call, const cuda::FaultReport& report, const rules::World& world)
      : call_(call),
        report_(report),
        world_(world),
        tracker_(world.tracker),
        recording_(recorder::own_recording()) {
    clues_.assertion = report.assertion;
    if (!report.out_of_range) clues_.address = report.address;
    if (clues_.address) clues_.beside = world.queries.guarded_array_near(*clues_.address);
    clues_.exact = report.instruction != 0 && report.access == Access::unknown;
  }

  // An error says why there are no suspects.
  support::Result<> find_suspects(std::span<const uint64_t> healthy) {
    const auto running = running_at_fault(recording_, healthy);
    if (!running) return running.error();
    if (!report_.by_kernel) return support::Error{"the driver has not said that a kernel was at fault"};
    if (running->unrecorded) return support::Error{"work that is not on record was running"};
    // With dumps armed, a page fault is a refused instruction too.
    const bool may_have_finished =
        !report_.held && call_.result != CUDA_ERROR_ASSERT && (report_.instruction || any_dumps_are_armed());
    launches_ = running->launches;
    const auto take = [&](const std::vector<RecordedCall>& more) {
      launches_.insert(launches_.end(), more.begin(), more.end());
      suspects_ = suspects_of(launches_, recording_, tracker_);
      if (report_.instruction) instruction_ = machine_code_.find_instruction(suspects_, report_.instruction);
    };
    take(may_have_finished ? running->just_finished : std::vector<RecordedCall>());
    if (may_have_finished && report_.instruction && !instruction_) {
      // Those count only if they are shown to hold the instruction.
      const size_t likely = launches_.size();
      take(running->earlier);
      if (!instruction_)
        std::erase_if(suspects_, [&](const Suspect& suspect) { return suspect.launch >= likely; });
    }
    if (instruction_) clues_.kernel = instruction_->kernel;
    rules::narrow(suspects_, clues_, tracker_,
                  [&](const Suspect& suspect) { return machine_code_.addresses_are_given(suspect); });
    if (suspects_.empty()) return support::Error{"no launch that is on record was running"};
    return {};
  }

  FaultAccount narrowed() const {
    const Suspect& first = suspects_[0];
    // A loop's launches are one mistake, whichever of them it was.
    const bool is_one = std::ranges::all_of(suspects_, [&](const Suspect& other) {
      return other.kind != Suspect::Kind::graph && !(other.kind == Suspect::Kind::copy && other.is_node) &&
             other.kernel == first.kernel && recorder::line_of(other.site) == recorder::line_of(first.site);
    });
    FaultAccount account{Finding(findings::kDeviceFault, doer(is_one) + " " + deed(call_.result, report_))};
    Finding& finding = account.finding;
    if (is_one) {
      name_culprit(finding, first);
    } else {
      list_suspects(finding);
    }
    account.listing.details = finding.details.size();
    for (const Suspect& suspect : suspects_) account.listing.kernels.push_back(suspect.kernel);
    add_evidence(finding, doer(is_one), suspects_.size() == 1 ? &first : nullptr);
    const uint64_t later =
        is_one ? diagnose::launches_since(recording_, launches_[first.launch].record.started) : 0;
    finding.add(Detail::Kind::noticed, "noticed",
                later == 0 ? fmt::format("by {}", call_.name)
                           : fmt::format("{} launch{} later, by {}", support::with_commas(later),
                                         later == 1 ? "" : "es", call_.name),
                call_.record.site);
    return account;
  }

  FaultAccount in_doubt(std::span<const RecordedCall> unfinished, const support::Error& reason) const {
    FaultAccount account{
        diagnose::device_fault(recording_, call_.name, cuda::result_name(call_.result), true, unfinished)};
    account.finding.add("no culprit", reason.message);
    account.listing.details = account.finding.details.size();
    add_evidence(account.finding, "an earlier kernel", nullptr);
    return account;
  }

 private:
  std::string doer(bool is_one) const {
    const Suspect& first = suspects_[0];
    const auto all = [&](auto field) {
      return std::ranges::count(suspects_, first.*field, field) == std::ssize(suspects_);
    };
    if (!first.kernel.empty() && all(&Suspect::kernel)) return support::shown_name(first.kernel);
    if (is_one) return std::string(launches_[first.launch].name);
    return all(&Suspect::launch) ? "a node of a graph" : "one of the launches that were running";
  }

  void name_culprit(Finding& finding, const Suspect& culprit) const {
    const RecordedCall& launch = launches_[culprit.launch];
    finding.culprit = {.at = {culprit.site},
                       .kernel = support::shown_name(culprit.kernel),
                       .address = clues_.address,
                       .access = std::string(access_name(report_.access)),
                       .launched = launch.record.started};
    finding.add(culprit.is_node ? "node" : "launched", "", culprit.site);
    if (culprit.is_node) finding.add("launched", "in a graph", launch.record.site);
    diagnose::add_kernel_notes(finding, recording_, culprit.kernel);
  }

  void list_suspects(Finding& finding) const {
    std::vector<RecordedCall> launches;
    std::set<size_t> listed;
    std::vector<const Suspect*> nodes;
    for (const Suspect& suspect : suspects_) {
      if (listed.insert(suspect.launch).second) launches.push_back(launches_[suspect.launch]);
      const auto is_like = [&](const Suspect* other) {
        return other->kernel == suspect.kernel &&
               recorder::line_of(other->site) == recorder::line_of(suspect.site);
      };
      if (suspect.is_node && !suspect.kernel.empty() && std::ranges::none_of(nodes, is_like))
        nodes.push_back(&suspect);
    }
    diagnose::add_launches(finding, "running", recording_, launches);
    const char* label = "nodes";
    for (const Suspect* node : std::span(nodes).first(std::min(nodes.size(), kSuspectsShown)))
      finding.add(std::exchange(label, ""), support::shown_name(node->kernel), node->site);
    if (nodes.size() > kSuspectsShown)
      finding.add("", fmt::format("and {} more", nodes.size() - kSuspectsShown));
  }

  void add_evidence(Finding& finding, std::string_view who, const Suspect* culprit) const {
    if (!report_.assertion.empty()) finding.add("assertion", support::abbreviated(report_.assertion, 600));
    // A dump will say more.
    if (instruction_ && !any_dumps_are_armed()) finding.add("fault", "at " + place_of(*instruction_));
    rules::add_address(finding, clues_, culprit, tracker_);
    if (clues_.address && call_.result == CUDA_ERROR_ILLEGAL_ADDRESS)
      rules::recast_as_overrun(finding, *clues_.address, who, access_name(report_.access), world_);
  }

  const FailedCall& call_;
  const cuda::FaultReport& report_;
  const rules::World& world_;
  const tracker::Tracker& tracker_;
  recorder::Reader recording_;
  rules::Clues clues_;
  std::vector<RecordedCall> launches_;
  std::vector<Suspect> suspects_;
  MachineCode machine_code_;
  std::optional<RefusedInstruction> instruction_;
};

}  // namespace

void listen_for_faults() {
  cuda::listen_for_faults(reinterpret_cast<void*>(cuda::real.cuCtxGetCurrent), take_snapshot);
}

void forget_evidence() {
  cuda::forget_fault_reports();
  auto& first = support::forever<FirstSign>();
  const std::lock_guard lock(first.mutex);
  first.snapshot = {};
}

FaultAccount account_for_fault(const FailedCall& call, const cuda::FaultReport& report,
                               std::span<const RecordedCall> unfinished, std::span<const uint64_t> healthy,
                               const rules::World& world) {
  Inquiry inquiry(call, report, world);
  const auto found = inquiry.find_suspects(healthy);
  return found ? inquiry.narrowed() : inquiry.in_doubt(unfinished, found.error());
}

}  // namespace rollcage::intercept::failures
