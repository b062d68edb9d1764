#include "supervise/job_views.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "diagnose/job/observe.hpp"
#include "diagnose/job/verdict.hpp"
#include "findings/text.hpp"
#include "incident/launcher.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::supervise {
namespace {

namespace job = diagnose::job;
using job::View;

std::vector<pid_t> with_descendants(pid_t program) {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    if (const pid_t pid = std::atoi(entry->path().filename().c_str()))
      children.emplace(support::parent_of(pid), pid);
  }
  std::vector<pid_t> found{program};
  for (size_t next = 0; next < found.size(); ++next) {
    while (const auto child = children.extract(found[next])) found.push_back(child.mapped());
  }
  return found;
}

// The program may have set its rank after it started.
void add_recorded_rank(View& view, const recorder::Reader& recording) {
  for (const auto& [name, value] : recording.facts()) {
    if (name == "rank") view.rank = std::atoi(value.c_str());
    if (name == "program") view.program = value;
  }
}

// Of the processes that have one rank, the one that uses NCCL or else CUDA is that rank, and else the first
// in Python.
void mark_helpers(std::vector<View>& views) {
  std::map<std::pair<std::string, int>, View*> leaders;
  const auto weight = [](const View& view) {
    const bool is_at_work = !view.has_ended() && !(view.last_call.text.empty() && view.threads.empty());
    return std::tuple(is_at_work, !view.channels.empty(), !view.last_call.text.empty());
  };
  for (View& view : views) {
    if (!view.rank) continue;
    View*& leader = leaders[{view.job, *view.rank}];
    if (!leader || weight(view) > weight(*leader)) leader = &view;
  }
  for (View& view : views)
    view.is_helper = view.rank && view.channels.empty() && leaders[{view.job, *view.rank}] != &view;
}

}  // namespace

void JobViews::start(pid_t program, std::string supervisor) {
  program_ = program;
  supervisor_ = std::move(supervisor);
}

bool JobViews::was_waiting(pid_t pid) const {
  const auto ended = std::ranges::find(ended_, pid, &View::pid);
  return ended != ended_.end() ? ended->waited > 0 : watchdog_.waited(pid) > 0;
}

View JobViews::identify(pid_t pid) const {
  utsname system{};
  uname(&system);
  std::error_code ignored;
  View view{system.nodename, pid, std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored)};
  const auto environment = support::read_file(fmt::format("/proc/{}/environ", pid));
  const incident::Variables variables = [&](const std::string& name) -> const char* {
    for (const std::string_view entry :
         support::split(environment ? std::string_view(*environment) : "", '\0')) {
      if (entry.starts_with(name + "=")) return entry.data() + name.size() + 1;
    }
    return nullptr;
  };
  view.rank = incident::launcher_rank(variables);
  view.job = incident::launcher_job(variables);
  view.job_size = incident::launcher_size(variables);
  view.supervisor = supervisor_;
  view.seen_from = support::ticks();
  return view;
}

View JobViews::brief_of(const WatchedProcess& process) const {
  const recorder::Reader recording(process.recording());
  if (!identities_.contains(process.pid())) identities_[process.pid()] = identify(process.pid());
  View view = identities_[process.pid()];
  add_recorded_rank(view, recording);
  job::add_channels(view, recording);
  view.waited = watchdog_.waited(process.pid());
  if (view.waited >= job::kStuckSeconds) job::add_gpu(view, recording);
  return view;
}

std::vector<View> JobViews::brief() const {
  std::vector<View> views = ended_;
  for (const WatchedProcess& process : processes_) {
    if (!process.is_finished()) views.push_back(brief_of(process));
  }
  return views;
}

void JobViews::add_findings(View& view) const {
  if (const auto own = findings_.find(view.pid); own != findings_.end())
    view.findings.insert(view.findings.end(), own->second.begin(), own->second.end());
}

std::vector<View> JobViews::whole() const {
  std::vector<View> views;
  std::set<pid_t> watched;
  for (const WatchedProcess& process : processes_) {
    if (process.is_finished()) continue;
    watched.insert(process.pid());
    const recorder::Reader recording(process.recording());
    View& view = views.emplace_back(brief_of(process));
    if (view.waited < job::kStuckSeconds) job::add_gpu(view, recording);
    job::add_threads(view, &recording);
    // It may be dying of the signal that has us look.
    if (const auto seen = seen_.find(view.pid); view.threads.empty() && seen != seen_.end())
      view.threads = seen->second.threads;
    job::add_past(view, recording);
    job::expand_sites(view, recording);
  }
  for (const pid_t pid : with_descendants(program_)) {
    if (watched.contains(pid)) continue;
    View view = identify(pid);
    job::add_threads(view, nullptr);
    if (!view.program.empty() && (pid == program_ || view.rank || !view.threads.empty()))
      views.push_back(std::move(view));
  }
  for (View& view : views)
    view.state = support::is_stopped(view.pid) ? View::State::stopped : View::State::running;
  views.insert(views.end(), ended_.begin(), ended_.end());
  mark_helpers(views);
  job::add_symbols(views);
  for (View& view : views) add_findings(view);
  return views;
}

View JobViews::of_stranger(const WatchedProcess& process, const std::string& supervisor, bool with_lines) {
  const recorder::Reader recording(process.recording());
  utsname system{};
  uname(&system);
  std::vector<View> views{{.host = system.nodename, .pid = process.pid(), .supervisor = supervisor}};
  add_recorded_rank(views[0], recording);
  job::add_channels(views[0], recording);
  if (process.recording().exited != 0) {
    views[0].state = View::State::exited;
    views[0].ending = "has exited";
  }
  if (with_lines) {
    job::expand_sites(views[0], recording);
    job::add_symbols(views);
  }
  return std::move(views[0]);
}

void JobViews::remember(bool stacks) {
  for (const WatchedProcess& process : processes_) {
    const recorder::Reader recording(process.recording());
    if (process.is_finished() || (recording.channels().empty() && !brief_of(process).rank)) continue;
    Seen& seen = seen_[process.pid()];
    // A rank that gives up stops waiting a while before it ends.
    if (const uint64_t count = process.recording().collective_count; count != seen.collectives)
      seen = {.collectives = count};
    View view = brief_of(process);
    if (view.waited >= job::kStuckSeconds)
      seen = {support::ticks(), seen.collectives, view.waited, view.awaits, seen.threads};
    if (!stacks) continue;
    job::add_threads(view, &recording);
    seen.threads = std::move(view.threads);
    if (seen.waited == 0) seen.tick = support::ticks();
  }
}

const View* JobViews::note_end(const WatchedProcess& process, std::optional<int> status, bool on_request) {
  constexpr size_t kEndedKept = 256;
  constexpr double kSecondsRemembered = 30;
  const recorder::Reader recording(process.recording());
  View view = brief_of(process);
  const auto seen = seen_.extract(process.pid());
  identities_.erase(process.pid());
  if (view.channels.empty() && !view.rank) {
    findings_.erase(process.pid());
    return nullptr;
  }
  view.ended_at = support::ticks();
  view.running.clear();
  view.gpu_doubt.clear();
  if (seen && seen.mapped().collectives == process.recording().collective_count &&
      support::seconds_since(seen.mapped().tick) < kSecondsRemembered) {
    view.waited = std::max(view.waited, seen.mapped().waited);
    view.awaits = seen.mapped().awaits;
    view.threads = seen.mapped().threads;
  }
  const int signal = status && WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
  const bool went_well = status ? *status == 0 : process.recording().exited != 0;
  // Its last wait may have been long, and have come to its proper end.
  if (went_well) view.waited = 0;
  if (view.awaits == View::Awaits::nccl && recording.calls_in_flight().empty())
    view.awaits = View::Awaits::unknown;
  view.state = went_well ? View::State::exited
               : on_request || signal == SIGTERM || signal == SIGINT || signal == SIGHUP
                   ? View::State::ended_on_request
                   : View::State::failed;
  view.ending = !status  ? "has ended"
                : signal ? "was killed by " + support::signal_name(signal)
                         : fmt::format("exited with status {}", WEXITSTATUS(*status));
  job::add_past(view, recording);
  view.memory.clear();
  job::expand_sites(view, recording);
  if (ended_.size() == kEndedKept) {
    findings_.erase(ended_[0].pid);
    ended_.erase(ended_.begin());
  }
  return &ended_.emplace_back(std::move(view));
}

std::vector<View> JobViews::ended() const {
  std::vector<View> views = ended_;
  job::add_symbols(views);
  return views;
}

void JobViews::note_finding(pid_t pid, const findings::Finding& finding) {
  constexpr size_t kFindingsKept = 20;
  if (auto& own = findings_[pid]; own.size() < kFindingsKept)
    own.push_back({findings::summary(finding), finding.culprit ? finding.culprit->at : finding.at});
}

}  // namespace rollcage::supervise
