// The native part of ranks.py.
//
//   rank_costs collective                      prints the nanoseconds that recording adds to a call
//   rank_costs missing|mismatch RANKS FOLDER   prints the seconds and the MiB that a verdict takes

#include <fmt/core.h>
#include <nccl.h>
#include <sys/resource.h>

#include <algorithm>

#include "diagnose/job/shared_folder.hpp"
#include "diagnose/job/verdict.hpp"
#include "support/ticks.hpp"

namespace {

using namespace rollcage;
using namespace rollcage::diagnose::job;

constexpr int kRanksOfHost = 8;
constexpr int kOddRank = 77;

void time_collective() {
  constexpr int kCalls = 2000;
  ncclComm_t comm = nullptr;
  ncclCommInitRank(&comm, 1, {"alone"}, 0);
  const auto timed = [&](auto* all_reduce) {
    const uint64_t start = support::ticks();
    for (int call = 0; call < kCalls; ++call)
      all_reduce(nullptr, nullptr, 8, ncclFloat32, ncclSum, comm, nullptr);
    return support::seconds_since(start) / kCalls;
  };
  std::vector<double> differences(501);
  std::ranges::generate(differences, [&] { return timed(ncclAllReduce) - timed(pncclAllReduce); });
  std::ranges::sort(differences);
  fmt::print("{}\n", 1e9 * differences[differences.size() / 2]);
}

Site stack_of(int frames, int line) {
  Site site;
  site.python.assign(frames,
                     {"forward", "/home/user/project/models/transformer/blocks.py", line, "", 0, true});
  return site;
}

// It is in a communicator of all, one of its host, and one across the hosts. Each has its full record of
// calls.
View rank_of(int rank, int size, bool mismatches) {
  constexpr int kShapes = 32;
  constexpr uint64_t kCalls = 1280;
  const int host = rank / kRanksOfHost;
  const bool is_odd = rank == kOddRank;
  View view{
      .host = fmt::format("node{}", host), .pid = rank, .rank = rank, .supervisor = std::to_string(host)};
  view.waited = is_odd ? 0 : 60;
  view.threads.assign(3, {.at = stack_of(30, is_odd ? 1 : 2)});
  for (uint64_t shape = 0; shape <= kShapes; ++shape)
    view.calls.push_back(
        {"ncclAllReduce", "float32", "sum", 1024 + shape, -1, 4, shape, false, stack_of(4, 3)});
  view.channels = {{1, size, rank},
                   {100 + uint64_t(host), kRanksOfHost, rank % kRanksOfHost},
                   {10 + uint64_t(rank % kRanksOfHost), size / kRanksOfHost, host}};
  for (Channel& channel : view.channels) {
    channel.age = 60;
    channel.count = kCalls;
    for (uint32_t number = 0; number < kCalls; ++number) channel.recent.push_back(number % kShapes);
  }
  if (is_odd && mismatches) view.channels[2].recent.back() = kShapes;
  if (is_odd && !mismatches) view.channels[0].recent.resize(--view.channels[0].count);
  return view;
}

int time_verdict(bool mismatches, int size, const std::string& out) {
  SharedFolder asker(out, "asker");
  const SharedFolder::Round round = asker.ask().value_or(0);
  for (int first = 0; first < size; first += kRanksOfHost) {
    std::vector<View> views(kRanksOfHost);
    std::ranges::generate(views, [&, rank = first]() mutable { return rank_of(rank++, size, mismatches); });
    SharedFolder(out, std::to_string(first)).answer(round, views);
  }
  const uint64_t start = support::ticks();
  std::vector<View> views;
  asker.collect(round, views);
  const auto verdict = judge(find_jobs(views).at(0));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{} {}\n", support::seconds_since(start), usage.ru_maxrss / 1024);
  return verdict && verdict->finding.culprit && verdict->finding.culprit->rank == kOddRank ? 0 : 1;
}

}  // namespace

int main(int count, char** arguments) {
  if (count == 4)
    return time_verdict(arguments[1] == std::string("mismatch"), std::atoi(arguments[2]), arguments[3]);
  time_collective();
}
