#include <fmt/core.h>

#include <functional>
#include <map>
#include <utility>

#include "diagnose/job/phrases.hpp"
#include "diagnose/job/verdict.hpp"
#include "findings/catalogue/ranks.hpp"
#include "support/text.hpp"

namespace rollcage::diagnose::job {
namespace {

using Members = std::vector<const Member*>;
using findings::Finding;

constexpr size_t kGroupsShown = 4;

// Some members are stuck, having made a call that others have not.
struct Wait {
  const Exchange* exchange;
  uint64_t number;
  Members waiting;
  Members absent;
  Members roots;  // the absent that wait for nobody
};

bool is_stuck_in(const Member& member) {
  if (!member.channel) return false;
  const View& view = *member.view;
  return view.waited >= kStuckSeconds && view.awaits != View::Awaits::other_kernel &&
         member.channel->age >= kStuckSeconds / 2 && (!member.channel->ended || view.has_ended());
}

// In order of how much each shows.
enum class Absence { by_count, by_kernel, by_silence };

std::optional<Wait> wait_in(const Exchange& exchange, Absence absence) {
  Wait wait{&exchange, UINT64_MAX};
  for (const Member& member : exchange.members) {
    if (member.view) wait.number = std::min(wait.number, member.count());
  }
  // All have made the call, or may have. It is then not known which of those that are queued is held up.
  if (absence != Absence::by_count && wait.number-- == 0) return std::nullopt;
  for (const Member& member : exchange.members) {
    const View* view = member.view;
    const bool is_absent =
        absence == Absence::by_count ? view && member.count() == wait.number && !view->lacks_calls
        : absence == Absence::by_kernel
            ? view && view->waited >= kStuckSeconds && view->awaits == View::Awaits::other_kernel
            : !view;
    if (is_absent) {
      wait.absent.push_back(&member);
    } else if (is_stuck_in(member) && member.count() > wait.number &&
               (absence == Absence::by_count || view->awaits == View::Awaits::nccl)) {
      wait.waiting.push_back(&member);
    }
  }
  return wait.absent.empty() || wait.waiting.empty() ? std::nullopt : std::optional(std::move(wait));
}

bool has_several_ranks(const View* view) {
  std::set<uint64_t> communicators;
  return view && std::ranges::any_of(view->channels, [&](const Channel& channel) {
           return !channel.is_transfer() && !communicators.insert(channel.communicator).second;
         });
}

double age_of(const Wait& wait) {
  return wait.waiting[0]->channel->age;
}

std::vector<Wait> find_waits(const Job& job) {
  std::vector<Wait> waits;
  std::set<const View*> waiters;
  for (const Absence absence : {Absence::by_count, Absence::by_kernel, Absence::by_silence}) {
    // A rank that has a surer reason to wait is given no other.
    std::vector<Wait> found;
    for (const Exchange& exchange : job.exchanges) {
      auto wait = wait_in(exchange, absence);
      if (wait)
        std::erase_if(wait->waiting, [&](const Member* member) { return waiters.contains(member->view); });
      if (wait && !wait->waiting.empty()) found.push_back(std::move(*wait));
    }
    if (absence != Absence::by_count) std::ranges::stable_sort(found, {}, age_of);
    for (Wait& wait : found) {
      if (absence != Absence::by_count && waiters.contains(wait.waiting[0]->view)) continue;
      for (const Member* member : wait.waiting) waiters.insert(member->view);
      waits.push_back(std::move(wait));
    }
  }
  for (Wait& wait : waits) {
    std::ranges::copy_if(wait.absent, std::back_inserter(wait.roots), [&](const Member* member) {
      // One process may have a thread for each of several ranks.
      return !waiters.contains(member->view) ||
             (has_several_ranks(member->view) &&
              std::ranges::count(wait.waiting, member->view, &Member::view) > 0);
    });
  }
  std::ranges::stable_sort(waits, std::greater(), [](const Wait& wait) {
    const auto any_root = [&](auto test) { return std::ranges::any_of(wait.roots, test); };
    return std::tuple(any_root([](const Member* root) { return root->view && root->view->has_ended(); }),
                      any_root([](const Member* root) { return root->view != nullptr; }), !wait.roots.empty(),
                      wait.roots.size() == wait.absent.size(), wait.waiting.size());
  });
  return waits;
}

bool waits_for_own_kernel(const View& view) {
  return view.awaits == View::Awaits::other_kernel && view.waited >= kStuckSeconds && !view.running.empty();
}

// What follows "rank 3 ", and the line that goes with it.
Note whereabouts(const Member& member) {
  const View* view = member.view;
  if (!view && member.rank < 0)
    return {
        "is not known, since it has not begun to join or did not answer; `rollcage status` shows each "
        "process"};
  if (!view) return {"did not answer: it has ended, runs without Rollcage, or has another --out folder"};
  const Thread* thread = view->threads.empty() ? nullptr : view->threads.data();
  if (view->has_ended()) {
    if (thread && thread->at.headline()) return {view->ending + "; it was last seen", thread->at};
    return {
        view->ending + (view->last_call.text.empty() ? "" : "; its last call was " + view->last_call.text),
        view->last_call.at};
  }
  if (has_several_ranks(view))
    return {"is one of several in its process; `rollcage status` shows each thread"};
  const std::string is = view->state == View::State::stopped ? "is stopped" : "is";
  if (waits_for_own_kernel(*view))
    return {fmt::format("{} waiting for its own kernel {}, launched", is, view->running[0].text),
            view->running[0].at};
  if (thread && !thread->call.empty())
    return {fmt::format("{} in {}, for {},", is, thread->call, support::describe_duration(thread->seconds)),
            thread->at};
  if (thread && thread->at.headline()) return {is + " outside CUDA,", thread->at};
  return {is + " outside CUDA" +
              (view->last_call.text.empty() ? "" : "; its last call was " + view->last_call.text),
          view->last_call.at};
}

// Its last call is not to blame, nor where it was a while before it failed.
bool is_held_at_a_line(const View* view) {
  if (!view || view->state == View::State::exited || view->state == View::State::failed) return false;
  return (!view->threads.empty() && view->threads[0].at.headline()) || waits_for_own_kernel(*view);
}

// Folds the members that have the same line and about the same text into one row each, the fewest first.
template <class Describe>
size_t add_groups(Finding& finding, std::string label, const Members& members, Describe describe_one) {
  std::map<std::string, std::pair<Note, Members>> groups;
  for (const Member* member : members) {
    Note note = describe_one(*member);
    const std::string key = support::without_numbers(note.text) + line_key(note.at);
    groups.try_emplace(key, std::move(note), Members()).first->second.second.push_back(member);
  }
  std::vector<std::pair<Note, Members>> rows;
  rows.reserve(groups.size());
  for (auto& [key, group] : groups) rows.push_back(std::move(group));
  std::ranges::sort(rows, {},
                    [](const auto& row) { return std::pair(row.second.size(), row.second[0]->rank); });
  for (const auto& [note, group] : std::span(rows).first(std::min(rows.size(), kGroupsShown)))
    finding.details.push_back(
        {std::exchange(label, ""), describe_ranks(ranks_of(group)) + ": " + note.text, note.at});
  if (rows.size() > kGroupsShown)
    finding.add("", fmt::format("and others at {} more places", rows.size() - kGroupsShown));
  return rows.size();
}

void add_waiting(Finding& finding, std::string label, const Wait& wait, const std::string& for_whom) {
  add_groups(finding, std::move(label), wait.waiting, [&](const Member& member) {
    const Call* call = member.call(wait.number);
    return Note{for_whom + "in " + (call ? describe(*call) : "a call that is no longer on record"),
                call ? call->at : Site()};
  });
}

void add_missing(Verdict& verdict, const std::vector<Wait>& waits) {
  std::map<std::pair<const View*, int>, const Member*> distinct;
  for (const Wait& wait : waits) {
    for (const Member* root : wait.roots) distinct[{root->view, root->rank}] = root;
  }
  Members roots;
  for (const auto& [key, root] : distinct) roots.push_back(root);
  // Those that have ended can never come, and the silent may be waiting too.
  for (const auto is_surer : {+[](const Member* root) { return root->view && root->view->has_ended(); },
                              +[](const Member* root) { return root->view != nullptr; }}) {
    if (std::ranges::any_of(roots, is_surer)) std::erase_if(roots, std::not_fn(is_surer));
  }
  Finding& finding = verdict.finding;
  const size_t places =
      add_groups(finding, "missing", roots, [](const Member& root) { return whereabouts(root); });
  std::map<std::string, uint64_t> calls;
  for (const Member* root : roots) {
    if (!root->view) continue;
    if (root->view->has_ended() || !has_several_ranks(root->view))
      verdict.at_fault.insert(root->view->identity());
    uint64_t& count = calls[root->view->identity()];
    for (const Channel& channel : root->view->channels) count += channel.count;
  }
  // It is one mistake for as long as they make no call, however the waits spread.
  std::string state;
  for (const auto& [identity, count] : calls) state += fmt::format("{} {} ", identity, count);
  if (!state.empty()) verdict.key = fmt::format("missing-{:x}", std::hash<std::string>()(state));
  const Member& root = *roots[0];
  if (places > 1 || (!root.view && (roots.size() > 1 || root.rank < 0))) return;
  finding.culprit = {.at = is_held_at_a_line(root.view) ? whereabouts(root).at : Site()};
  if (roots.size() > 1) return;
  if (root.rank >= 0) finding.culprit->rank = root.rank;
  if (!root.view) return;
  verdict.about = root.view;
  finding.add("", fmt::format("it is process {} on {}", root.view->pid, root.view->host));
}

}  // namespace

std::optional<Verdict> find_missing(const Job& job) {
  const std::vector<Wait> waits = find_waits(job);
  if (waits.empty()) return std::nullopt;
  const Wait& wait = waits[0];
  const Exchange& exchange = *wait.exchange;
  double waited = 0;
  for (const Member* member : wait.waiting) waited = std::max(waited, member->view->waited);
  const Call* call = wait.waiting[0]->call(wait.number);
  const bool is_circle = wait.roots.empty();
  const std::string message =
      is_circle ? fmt::format("the ranks have waited for each other in different calls for {}",
                              support::describe_duration(waited))
                : fmt::format("{} {} not come to {}, for which {} {} waited {}",
                              describe_ranks(ranks_of(wait.roots)), wait.roots.size() == 1 ? "has" : "have",
                              exchange.is_transfer()
                                  ? (wait.roots[0] == exchange.members.data() ? "ncclSend" : "ncclRecv")
                              : call ? call->name
                                     : "a collective",
                              describe_ranks(ranks_of(wait.waiting)),
                              wait.waiting.size() == 1 ? "has" : "have", support::describe_duration(waited));
  Verdict verdict{{findings::kRankMissing, message},
                  fmt::format("missing-{}-{}", key_of(exchange), wait.number),
                  wait.waiting[0]->view,
                  {},
                  waited};
  Finding& finding = verdict.finding;
  if (!is_circle) add_missing(verdict, waits);
  const auto for_whom = [](const Wait& other) {
    return "for " + describe_ranks(ranks_of(other.absent)) + ", ";
  };
  add_waiting(finding, "waiting", wait, wait.roots.size() == wait.absent.size() ? "" : for_whom(wait));
  finding.add("", "that is " + describe(exchange, wait.number));
  // In a circle every wait matters, and else only those of other ranks.
  std::set<const View*> told;
  for (const Member* member : wait.waiting) told.insert(member->view);
  size_t others = 0;
  Members untold;
  for (const Wait& other : std::span(waits).subspan(1)) {
    const auto is_new = [&](const Member* member) { return told.insert(member->view).second; };
    const size_t before = untold.size();
    std::ranges::copy_if(other.waiting, std::back_inserter(untold), is_new);
    if ((untold.size() == before && !is_circle) || ++others >= kGroupsShown) continue;
    untold.resize(before);
    add_waiting(finding, others > 1 ? "" : is_circle ? "while" : "behind", other, for_whom(other));
  }
  if (!untold.empty()) finding.add("", "and " + describe_ranks(ranks_of(untold)) + ", in other calls");

  const auto has_ended = [](const Member* member) { return member->view && member->view->has_ended(); };
  const auto has_failed = [](const Member* member) { return member->view->state == View::State::failed; };
  const bool gave_up = std::ranges::any_of(wait.waiting, has_failed);
  if (gave_up || std::ranges::any_of(wait.roots, has_ended)) {
    finding.severity = findings::Severity::error;
    finding.outcome = gave_up ? "a rank that waited has failed" : "it can no longer come";
  } else {
    finding.outcome =
        is_circle ? "the job goes on waiting" : "the job goes on waiting, since it may yet come";
  }
  if (is_circle)
    finding.help = "make the calls in the same order on every rank, or put them in one NCCL group";
  finding.chart = chart_of(exchange, wait.number, {wait.absent.begin(), wait.absent.end()});
  return verdict;
}

}  // namespace rollcage::diagnose::job
