#include "diagnose/job/job.hpp"

#include <algorithm>
#include <map>

namespace rollcage::diagnose::job {
namespace {

constexpr int kLargestCommunicator = 1 << 20;

struct Part {
  const View* view;
  const Channel* channel;
};
using Parts = std::map<uint64_t, std::vector<Part>>;  // by communicator

class Outsiders {
 public:
  explicit Outsiders(std::span<const View> views) {
    for (const View& view : views) {
      if (!view.rank || view.is_helper) continue;
      const View*& known = by_rank_[{launch_of(view), *view.rank}];
      if (!known || known->has_ended()) known = &view;
    }
  }

  // The process with that rank that was launched with `insider`, or null.
  const View* find(const View& insider, int rank) const {
    const auto found = by_rank_.find({launch_of(insider), rank});
    if (found == by_rank_.end()) return nullptr;
    const View& view = *found->second;
    // A launcher may give the same name to a later job.
    const bool is_current =
        !view.has_ended() || (view.supervisor == insider.supervisor && view.ended_at > insider.seen_from);
    return is_current ? &view : nullptr;
  }

  // Whether a communicator of that size has every rank that was launched with `insider`.
  bool is_whole(const View& insider, int size) const {
    if (insider.job_size > 0) return size == insider.job_size;
    const auto higher = by_rank_.lower_bound({launch_of(insider), size});
    return (higher == by_rank_.end() || higher->first.first != launch_of(insider)) &&
           std::ranges::none_of(insider.channels,
                                [&](const Channel& channel) { return channel.size > size; });
  }

 private:
  static std::string_view launch_of(const View& view) {
    return view.job.empty() ? view.supervisor : view.job;
  }

  std::map<std::pair<std::string_view, int>, const View*> by_rank_;
};

std::vector<Member> members_of(const std::vector<Part>& parts, const Outsiders& outsiders) {
  int size = 0;
  for (const Part& part : parts) size = std::clamp(part.channel->size, size, kLargestCommunicator);
  std::vector<Member> members(size);
  std::map<const View*, int> places;
  std::vector<Member> unplaced;
  for (const auto& [view, channel] : parts) {
    if (channel->is_transfer()) continue;
    ++places[view];
    if (channel->member >= 0 && channel->member < size) {
      // Under NCCL_COMM_ID, an earlier job has had the same id.
      if (Member& member = members[channel->member]; !member.view || member.view->has_ended())
        member = {view, channel};
    } else {
      unplaced.push_back({view, channel});
    }
  }
  bool is_world = outsiders.is_whole(*parts[0].view, size);
  for (Member& member : members) {
    const int own = static_cast<int>(&member - members.data());
    if (!member.view && !unplaced.empty()) {
      member = unplaced.back();
      unplaced.pop_back();
    }
    if (!member.view) continue;
    member.rank = member.view->rank && places[member.view] == 1 ? *member.view->rank : own;
    is_world &= member.rank == own;
  }
  for (Member& member : members) {
    if (member.view || !is_world) continue;
    member.rank = static_cast<int>(&member - members.data());
    if (const View* outsider = outsiders.find(*parts[0].view, member.rank); !places.contains(outsider))
      member.view = outsider;
  }
  return members;
}

void add_exchanges(Job& job, uint64_t communicator, const std::vector<Part>& parts,
                   const Outsiders& outsiders) {
  const std::vector<Member> members = members_of(parts, outsiders);
  std::map<std::pair<int, int>, Exchange> transfers;
  for (const auto& [view, channel] : parts) {
    const auto is_member = [&](int rank) { return static_cast<size_t>(rank) < members.size(); };
    if (!is_member(channel->peer) || !is_member(channel->member)) continue;
    const int from = channel->sends ? channel->member : channel->peer;
    const int to = channel->sends ? channel->peer : channel->member;
    const auto idle = [&](int rank) { return Member{members[rank].view, nullptr, members[rank].rank}; };
    Exchange& exchange =
        transfers.try_emplace({from, to}, Exchange{communicator, from, to, {idle(from), idle(to)}})
            .first->second;
    exchange.members[channel->sends ? 0 : 1].channel = channel;
  }
  job.exchanges.push_back({communicator, -1, -1, members});
  for (auto& [ends, exchange] : transfers) job.exchanges.push_back(std::move(exchange));
}

}  // namespace

bool Job::is_complete() const {
  return std::ranges::all_of(exchanges, [](const Exchange& exchange) {
    return std::ranges::count(exchange.members, nullptr, &Member::view) == 0;
  });
}

std::vector<Job> find_jobs(std::span<const View> views) {
  Parts parts;
  for (const View& view : views) {
    for (const Channel& channel : view.channels) parts[channel.communicator].push_back({&view, &channel});
  }
  const Outsiders outsiders(views);
  std::set<const View*> taken;
  std::vector<Job> jobs;
  for (const View& start : views) {
    if (start.channels.empty() || !taken.insert(&start).second) continue;
    Job& job = jobs.emplace_back(Job{.views = {&start}});
    for (size_t next = 0; next < job.views.size(); ++next) {
      for (const Channel& channel : job.views[next]->channels) {
        if (!job.communicators.insert(channel.communicator).second) continue;
        const size_t added = job.exchanges.size();
        add_exchanges(job, channel.communicator, parts[channel.communicator], outsiders);
        for (const Member& member : job.exchanges[added].members) {
          if (member.view && taken.insert(member.view).second) job.views.push_back(member.view);
        }
      }
    }
    std::ranges::sort(job.exchanges, std::greater(), [](const Exchange& exchange) {
      return std::tuple(exchange.members.size(), exchange.communicator, -exchange.from, -exchange.to);
    });
  }
  return jobs;
}

}  // namespace rollcage::diagnose::job
