#include "support/text.hpp"

#include <fmt/core.h>

#include <map>

#include "diagnose/job/phrases.hpp"
#include "findings/text.hpp"
#include "status/status.hpp"
#include "support/path.hpp"

namespace rollcage::status {
namespace {

using diagnose::job::describe_ranks;
using diagnose::job::line_key;
using diagnose::job::Note;
using diagnose::job::Thread;
using Alike = std::vector<const View*>;

class Rows {
 public:
  explicit Rows(std::string& out) : out_(out) {}

  // A label that is repeated is left out.
  void add(std::string_view label, const std::string& text, const findings::Site& at = {}) {
    out_ += fmt::format("  {:<10} {}\n", std::exchange(label_, label) == label ? "" : label,
                        support::printable(describe(findings::Detail{"", text, at})));
  }

 private:
  std::string& out_;
  std::string_view label_;
};

bool is_rank(const View& view) {
  return view.rank && !view.is_helper;
}

bool is_bystander(const View& view) {
  return !is_rank(view) && view.last_call.text.empty();
}

std::string counted(size_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", support::with_commas(count), count == 1 ? one : several);
}

// Equal for processes that are in the same state.
std::string likeness(const View& view) {
  std::string key = fmt::format("{} {} {} {} {}", is_rank(view), view.is_helper, static_cast<int>(view.state),
                                view.ending, view.program);
  if (!view.threads.empty()) key += view.threads[0].call + line_key(view.threads[0].at);
  for (const Thread& thread : view.threads) key += thread.compiles ? line_key(thread.at) : "";
  for (const Note& kernel : view.running) key += kernel.text;
  for (const Note& finding : view.findings) key += support::without_numbers(finding.text);
  if (const auto* channel = view.latest_channel()) {
    const auto* call = view.call_at(*channel, channel->count - 1);
    key += fmt::format(" {} {}", channel->count, call ? describe(*call) : "");
  }
  return key;
}

std::string describe_who(const Alike& views) {
  std::vector<int> ranks;
  for (const View* view : views) ranks.push_back(view->rank.value_or(-1));
  if (is_rank(*views[0])) return describe_ranks(ranks);
  const std::string processes = counted(views.size(), "process", "processes");
  return views[0]->is_helper ? fmt::format("{} of {}", processes, describe_ranks(ranks)) : processes;
}

std::string heading_of(const Alike& views) {
  const View& view = *views[0];
  const std::string process =
      fmt::format("process {} on {} ({})", view.pid, view.host, support::file_name(view.program));
  const std::string who = views.size() > 1 ? describe_who(views) + ", such as " + process
                          : is_rank(view)  ? describe_who(views) + ", " + process
                          : view.is_helper ? process + ", of " + describe_ranks({*view.rank})
                                           : process;
  return who + (view.has_ended()                     ? ": " + view.ending
                : view.state == View::State::stopped ? ": stopped"
                                                     : "");
}

void add_threads(Rows& rows, const View& view) {
  constexpr size_t kThreadsShown = 6;
  constexpr size_t kFramesShown = 8;
  const std::string_view label = view.has_ended() ? "last seen" : "now";
  size_t shown = 0;
  for (const Thread& thread : view.threads) {
    if (is_bystander(view) && shown > 0) break;
    if (shown++ >= kThreadsShown && thread.call.empty()) continue;
    const std::string doing = thread.call.empty()
                                  ? "outside CUDA"
                                  : fmt::format("{}in {} for {}", thread.compiles ? "compiling, " : "",
                                                thread.call, support::describe_duration(thread.seconds));
    const bool has_stack = shown == 1 && !is_bystander(view) && thread.at.python.size() > 1;
    const findings::Site at = has_stack ? findings::Site() : thread.at;
    rows.add(label, fmt::format("thread {}: {}{}", thread.id, doing, at.headline() ? "," : ""), at);
    if (!has_stack) continue;
    // The innermost frame, and then the user's own.
    size_t frames = 0;
    for (const findings::Frame& frame : thread.at.python) {
      if ((frames == 0 || frame.user) && frames++ < kFramesShown)
        rows.add(label, (frames == 1 ? "  at " : "  from ") + describe(frame));
    }
  }
  if (shown > kThreadsShown) rows.add(label, fmt::format("{} threads in all; --json has each", shown));
  if (view.threads.empty() && !view.has_ended()) rows.add(label, "outside CUDA");
  if (!view.last_call.text.empty() && (view.threads.empty() || view.threads[0].call.empty()))
    rows.add("last call", view.last_call.text, view.last_call.at);
}

void add_gpu(Rows& rows, const View& view) {
  for (const Note& kernel : view.running) rows.add("GPU", "runs " + kernel.text + ", launched", kernel.at);
  if (view.queued > 0) rows.add("GPU", counted(view.queued, "launch is", "launches are") + " queued");
  if (!view.gpu_doubt.empty()) rows.add("GPU", "what it runs is not known: " + view.gpu_doubt);
  if (view.running.empty() && view.queued == 0 && view.gpu_doubt.empty() && !view.last_call.text.empty() &&
      !view.has_ended())
    rows.add("GPU", "no launch is running");
}

void add_collective(Rows& rows, const View& view) {
  const auto* channel = view.latest_channel();
  const auto* call = channel ? view.call_at(*channel, channel->count - 1) : nullptr;
  if (!call) return;
  const std::string which =
      channel->is_transfer() ? fmt::format("transfer {} {} member {}", support::with_commas(channel->count),
                                           channel->sends ? "to" : "from", channel->peer)
      : channel->count == 1  ? "the making"
                             : "collective " + support::with_commas(channel->count - 1);
  rows.add("NCCL", fmt::format("{} of a communicator of {}, {} ago:", which, channel->size,
                               support::describe_duration(channel->age)));
  rows.add("NCCL", describe(*call), call->at);
}

void add_process(std::string& out, const Alike& views) {
  const View& view = *views[0];
  out += "\n" + support::printable(heading_of(views)) + "\n";
  Rows rows(out);
  add_threads(rows, view);
  add_gpu(rows, view);
  add_collective(rows, view);
  for (const auto& [bytes, blocks, at] : view.memory) {
    rows.add("memory",
             fmt::format("{} in {}{}", support::describe_size(bytes), counted(blocks, "block", "blocks"),
                         at.headline() ? ", made" : ", from other lines"),
             at);
  }
  for (const Note& finding : view.findings)
    rows.add("findings", finding.text + (finding.at.headline() ? "," : ""), finding.at);
}

std::string describe_launch(const Launch& launch) {
  constexpr size_t kGroupsShown = 12;
  std::set<std::string> hosts;
  std::set<int> ranks;
  std::map<std::string, size_t> places;
  std::vector<Alike> groups;
  for (const View& view : launch.views) {
    hosts.insert(view.host);
    if (is_rank(view)) ranks.insert(*view.rank);
    const auto [place, is_new] = places.try_emplace(likeness(view), groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(&view);
  }
  std::ranges::stable_sort(groups, {}, [&](const Alike& views) {
    const auto is_named = [&](const diagnose::job::Verdict& verdict) {
      return verdict.at_fault.contains(views[0]->identity()) ||
             (verdict.finding.culprit && verdict.about == views[0]);
    };
    return std::tuple(std::ranges::none_of(launch.verdicts, is_named), is_bystander(*views[0]), views.size());
  });

  std::string out = support::printable(fmt::format(
                        "A job of {} on {}",
                        ranks.empty() ? counted(launch.views.size(), "process", "processes")
                                      : counted(ranks.size(), "rank", "ranks"),
                        hosts.size() == 1 ? *hosts.begin() : counted(hosts.size(), "host", "hosts"))) +
                    "\n";
  Rows rows(out);
  for (const diagnose::job::Verdict& verdict : launch.verdicts) {
    const findings::Finding& finding = verdict.finding;
    const bool is_error = finding.severity == findings::Severity::error;
    rows.add(is_error ? "error" : "waiting", finding.message);
    for (const findings::Detail& detail : is_error ? finding.details : std::vector<findings::Detail>())
      rows.add("error", detail.text, detail.site);
  }
  const auto is_unheard = [](const diagnose::job::Job& found) { return !found.is_complete(); };
  if (std::ranges::any_of(diagnose::job::find_jobs(launch.views), is_unheard))
    rows.add("ranks",
             "some were not heard from; `rollcage status FOLDER` asks every host that has that --out");
  Alike rest;
  for (const Alike& views : groups) {
    if (static_cast<size_t>(&views - groups.data()) < kGroupsShown) {
      add_process(out, views);
    } else {
      rest.insert(rest.end(), views.begin(), views.end());
    }
  }
  return rest.empty() ? out
                      : out + fmt::format("\nand {} in other states; --json has each\n",
                                          counted(rest.size(), "process", "processes"));
}

}  // namespace

std::string to_text(const Status& status) {
  std::vector<std::string> parts;
  for (const Launch& launch : status.launches) parts.push_back(describe_launch(launch));
  for (const int pid : status.silent)
    parts.push_back(fmt::format("The job of process {} does not answer; it may be stopped\n", pid));
  return parts.empty() ? "No job of yours is running under Rollcage on this host\n"
                       : support::join(parts, "\n");
}

}  // namespace rollcage::status
