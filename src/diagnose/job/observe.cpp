#include "diagnose/job/observe.hpp"

#include <fmt/core.h>

#include <map>

#include "diagnose/running.hpp"
#include "findings/text.hpp"
#include "recorder/collectives.hpp"
#include "recorder/python_process.hpp"
#include "recorder/store.hpp"
#include "recorder/symbols.hpp"
#include "support/file.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::diagnose::job {
namespace {

using recorder::RecordedCall;
using recorder::Role;

double age_of(uint64_t tick, uint64_t now = support::ticks()) {
  return std::max(0.0, support::seconds_between(tick, now));
}

// With no launcher, a process's rank is the one that it has in its largest communicator.
void choose_rank(View& view) {
  const auto largest = std::ranges::max_element(view.channels, {}, &Channel::size);
  if (view.rank || largest == view.channels.end() || largest->size < 2) return;
  const auto is_other_member = [&](const Channel& channel) {
    return channel.communicator == largest->communicator && channel.member != largest->member;
  };
  if (std::ranges::none_of(view.channels, is_other_member)) view.rank = largest->member;
}

std::optional<RecordedCall> last_work(const recorder::Reader& recording) {
  const std::vector<RecordedCall> calls = recording.calls();
  const auto last = std::find_if(calls.rbegin(), calls.rend(), [](const RecordedCall& call) {
    return call.role == Role::launch || call.role == Role::work || call.role == Role::wait;
  });
  return last == calls.rend() ? std::nullopt : std::optional(*last);
}

// A job of thousands of ranks has a stack for each line of each.
void shorten(std::vector<findings::Frame>& stack) {
  constexpr size_t kFramesKept = 4;
  size_t kept = 0;
  std::erase_if(stack, [&](const findings::Frame& frame) {
    return (kept > 0 && !frame.user) || kept++ >= kFramesKept;
  });
}

}  // namespace

void add_channels(View& view, const recorder::Reader& recording) {
  using Kind = recorder::ChannelRecord::Kind;
  const auto entries = recording.collectives();
  const auto channels = recording.channels();
  const auto communicators = recording.communicators();
  view.lacks_calls = recording.lacks_collectives();
  const uint64_t now = support::ticks();
  for (const recorder::ChannelRecord& record : channels) {
    const auto of = record.communicator < communicators.size() ? communicators[record.communicator]
                                                               : recorder::CommunicatorRecord{};
    view.channels.push_back({.communicator = of.id,
                             .size = of.size,
                             .member = of.rank,
                             .peer = record.kind == Kind::collectives ? -1 : record.peer,
                             .sends = record.kind == Kind::sends,
                             .ended = of.ended != 0,
                             .count = record.count,
                             .age = age_of(record.latest, now)});
  }
  std::map<std::array<uint64_t, 3>, uint32_t> places;
  for (const auto& [number, digest, index, call] : entries) {
    if (index >= view.channels.size()) continue;
    Channel& channel = view.channels[index];
    if (channel.recent.empty() || number != channel.known_until()) {
      channel.recent.clear();
      channel.first = number;
      channel.digest = digest;
    }
    const auto [place, is_new] = places.try_emplace(
        {call.signature, call.site, uint64_t{call.entry} << 32 | (call.type + call.in_graph)},
        view.calls.size());
    if (is_new) {
      view.calls.push_back({std::string(recording.name_of(call.entry)),
                            std::string(recording.item(call.type)),
                            std::string(recording.item(call.reduction)),
                            call.count,
                            call.root,
                            call.element_bytes,
                            call.signature,
                            call.in_graph != 0,
                            {call.site}});
    }
    channel.recent.push_back(place->second);
  }
  choose_rank(view);
}

void add_gpu(View& view, const recorder::Reader& recording) {
  const auto running = running_launches(recording, words_of_process(view.pid));
  const bool has_queued_work = !recording.lanes().empty() || !recording.lanes_doubted().empty();
  if (!running && has_queued_work) view.gpu_doubt = running.error().message;
  bool runs_nccl = std::ranges::any_of(recording.calls_in_flight(), [](const RecordedCall& call) {
    return call.has(recorder::Trait::of_nccl);
  });
  bool all_are_known = running && !running->unrecorded && !running->launches.empty();
  for (const RecordedCall& launch : running ? running->launches : std::vector<RecordedCall>()) {
    view.running.push_back(
        {launch.kernel.empty() ? std::string(launch.name) : support::shown_name(launch.kernel),
         {launch.record.site}});
    runs_nccl |= launch.kernel.find("nccl") != std::string_view::npos;
    all_are_known &= !launch.kernel.empty();
  }
  view.queued = running ? running->queued : 0;
  view.awaits = runs_nccl       ? View::Awaits::nccl
                : all_are_known ? View::Awaits::other_kernel
                                : View::Awaits::unknown;
}

void add_threads(View& view, const recorder::Reader* recording) {
  std::map<int, Thread> threads;
  // The process may know its threads by the ids of another namespace.
  for (auto& [id, frames] : recorder::python_stacks_of(view.pid)) threads[id].at.python = std::move(frames);
  for (const RecordedCall& call : recording ? recording->calls_waiting() : std::vector<RecordedCall>()) {
    constexpr double kSecondsBetweenPolls = 1;
    if (call.role == Role::poll && age_of(call.last_tick()) > kSecondsBetweenPolls) continue;
    Thread& thread = threads[call.thread];
    if (!thread.call.empty() && call.role == Role::poll) continue;
    thread.call = call.name;
    thread.seconds = age_of(call.record.started);
    thread.compiles = call.has(recorder::Trait::of_compiler) || call.record.compiles;
    if (thread.at.python.empty()) thread.at.id = call.record.site;
  }
  const auto last = recording ? last_work(*recording) : std::nullopt;
  for (auto& [id, thread] : threads) {
    thread.id = id;
    const auto name = support::read_file(fmt::format("/proc/{}/task/{}/comm", view.pid, id));
    if (name) thread.name = name->substr(0, name->find('\n'));
    view.threads.push_back(std::move(thread));
  }
  std::ranges::stable_sort(view.threads, std::greater(), [&](const Thread& thread) {
    return std::tuple(last && thread.id == last->thread, thread.id == view.pid, !thread.at.python.empty());
  });
}

void add_past(View& view, const recorder::Reader& recording) {
  constexpr size_t kLinesKept = 8;
  if (const auto last = last_work(recording)) view.last_call = {std::string(last->name), {last->record.site}};
  for (const recorder::KernelNote& note : recording.kernel_notes(recorder::kOfProcess))
    view.findings.push_back({std::string(note.text), {note.site}});

  std::map<uint64_t, Holding> by_site;
  for (const recorder::AllocationRecord& block : recording.allocations()) {
    if (block.ended || block.on_host) continue;
    Holding& holding = by_site[recorder::line_of(block.site)];
    holding = {holding.bytes + block.size, holding.blocks + 1};
  }
  std::map<std::string, Holding> by_line;
  for (const auto& [id, holding] : by_site) {
    Site site{id};
    recording.expand(site);
    Holding& line = by_line[line_or_id(site)];
    line = {line.bytes + holding.bytes, line.blocks + holding.blocks, {id}};
  }
  for (auto& [line, holding] : by_line) view.memory.push_back(std::move(holding));
  std::ranges::sort(view.memory, std::greater(), &Holding::bytes);
  // The last stands for the rest.
  for (; view.memory.size() > kLinesKept; view.memory.pop_back()) {
    Holding& rest = view.memory[kLinesKept - 1];
    rest = {rest.bytes + view.memory.back().bytes, rest.blocks + view.memory.back().blocks};
  }
}

void expand_sites(View& view, const recorder::Reader& recording) {
  // A rank can be as many calls ahead of another as the driver will queue.
  constexpr size_t kCallsKept = 1280;
  std::map<uint32_t, uint32_t> places;
  std::vector<Call> used;
  for (Channel& channel : view.channels) {
    const size_t dropped = channel.recent.size() - std::min(channel.recent.size(), kCallsKept);
    for (size_t index = 0; index < dropped; ++index)
      channel.digest = recorder::next_digest(channel.digest, view.calls[channel.recent[index]].signature);
    channel.recent.erase(channel.recent.begin(), channel.recent.begin() + static_cast<ptrdiff_t>(dropped));
    channel.first += dropped;
    for (uint32_t& call : channel.recent) {
      const auto [place, is_new] = places.try_emplace(call, used.size());
      if (is_new) used.push_back(view.calls[call]);
      call = place->second;
    }
  }
  view.calls = std::move(used);
  for (Site* site : view.sites()) {
    site->id = recorder::line_of(site->id);
    recording.expand(*site);
    site->id = 0;
  }
}

void add_symbols(std::vector<View>& views) {
  std::vector<Site*> unnamed;
  for (View& view : views) {
    std::ranges::copy_if(view.sites(), std::back_inserter(unnamed),
                         [](const Site* site) { return !site->native.empty(); });
  }
  recorder::add_symbols(unnamed);
  for (View& view : views) {
    for (Call& call : view.calls) {
      shorten(call.at.python);
      shorten(call.at.native);
    }
  }
}

}  // namespace rollcage::diagnose::job
