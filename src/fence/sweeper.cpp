#include "fence/sweeper.hpp"

#include <sched.h>

#include <algorithm>

#include "support/ticks.hpp"

namespace rollcage::fence {
namespace {

using Job = Checker::Job;
using Operation = Checker::Operation;
using Place = tracker::Damage::Place;
using TaskKind = Sweeper::Task::Kind;

constexpr size_t kMostJobsOfTask = 3;

template <class Visitor>
void for_each_job(const Sweeper::Task& task, Visitor visit) {
  const Array& array = *task.array;
  const auto range = [&](uint64_t from, uint64_t to, Operation operation, Place place) {
    if (from != to) visit(Job{from, static_cast<uint32_t>(to - from), 0, operation}, place);
  };
  if (task.kind != TaskKind::release) {
    const Operation operation = task.kind == TaskKind::prepare ? Operation::fill : Operation::verify;
    range(task.slot->start, array.base, operation, Place::before);
    range(array.base + array.size, task.slot->end(), operation, Place::after);
  }
  if (task.kind == TaskKind::retire || task.kind == TaskKind::release) {
    range(array.base, array.base + std::min<uint64_t>(array.aligned(), Checker::kMostSummed), Operation::sum,
          Place::freed);
  }
}

}  // namespace

bool Sweeper::load(uint64_t context) {
  constexpr int kMostUrgent = -100;  // the driver takes the nearest that it has
  CUstream stream = nullptr;
  if (!checker_.load() || cuda::ask(cuda::real.cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING,
                                    kMostUrgent) != CUDA_SUCCESS)
    return false;
  own_ = {context, cuda::word(stream), cuda::word(stream)};
  return true;
}

void Sweeper::queue(const Stream& stream, std::span<const Task> tasks) {
  std::vector<Job> jobs;
  jobs.reserve(Checker::kMostJobs);
  while (!tasks.empty()) {
    size_t taken = 0;
    for (; taken < tasks.size() && jobs.size() + kMostJobsOfTask <= Checker::kMostJobs; ++taken)
      for_each_job(tasks[taken], [&](const Job& job, Place /*place*/) { jobs.push_back(job); });
    launch(stream, tasks.first(taken), jobs);
    tasks = tasks.subspan(taken);
    jobs.clear();
  }
}

void Sweeper::launch(const Stream& stream, std::span<const Task> tasks, std::span<const Job> jobs) {
  if (jobs.empty()) {
    for (const Task& task : tasks) task.slot->has_pattern = true;
    return;
  }
  // After a failure they never finish, so that their slots are neither used again nor unmapped.
  for (const Task& task : tasks) ++task.slot->unfinished;
  if (failure_ != CUDA_SUCCESS) return;
  std::optional<Checker::Run> run;
  const auto send = [&] { run = checker_.launch(jobs, reinterpret_cast<CUstream>(stream.handle)); };
  stream == own_ ? send() : host_.in_turn(stream, send);
  if (run) {
    sweeps_.push_back({stream, support::ticks(), *run, {tasks.begin(), tasks.end()}});
  } else {
    failure_ = CUDA_ERROR_UNKNOWN;
  }
}

void Sweeper::collect(Damages& damages) {
  std::vector<uint64_t> busy_streams;
  for (auto sweep = sweeps_.begin(); sweep != sweeps_.end() && failure_ == CUDA_SUCCESS;) {
    const bool is_behind = std::ranges::count(busy_streams, sweep->stream.id) > 0;
    const CUresult state = is_behind ? CUDA_ERROR_NOT_READY : cuda::real.cuEventQuery(sweep->run.done);
    if (state == CUDA_SUCCESS) {
      judge(*sweep, damages);
      checker_.recycle(sweep->run);
      sweep = sweeps_.erase(sweep);
      continue;
    }
    if (state != CUDA_ERROR_NOT_READY) failure_ = state;
    if (!is_behind) busy_streams.push_back(sweep->stream.id);
    ++sweep;
  }
}

void Sweeper::await(double seconds, Damages& damages) {
  const uint64_t start = support::ticks();
  const auto is_waiting = [&] {
    return failure_ == CUDA_SUCCESS && std::ranges::count(sweeps_, own_, &Sweep::stream) > 0 &&
           support::seconds_between(start, support::ticks()) < seconds;
  };
  for (collect(damages); is_waiting(); collect(damages)) sched_yield();
}

tracker::Damage Sweeper::damage_to(const Task& task, Place place, uint64_t found_at) const {
  Array array = ledger_.copy_of(*task.array);
  const auto memory = array.kind == Kind::plain ? tracker::Memory::device : tracker::Memory::pooled;
  tracker::Damage damage{place, {{0, array.moment, array.freed}, memory, array.base, array.size}};
  if (place == Place::freed) return damage;
  std::erase_if(array.launches, [&](const tracker::GivenTo& given) {
    return given.first > found_at || (!given.captured && given.last < array.intact_at);
  });
  damage.launches = std::move(array.launches);
  damage.has_more_launches = array.has_more_launches;
  damage.was_intact = array.intact_at != 0;
  return damage;
}

void Sweeper::judge(const Sweep& sweep, Damages& damages) {
  const Checker::Answer* answer = sweep.run.answers;
  for (const Task& task : sweep.tasks) {
    // The slot's next array may have been used in another stream, ahead of this sweep.
    const bool is_ordered = task.slot->array == task.array || !task.slot->strayed;
    if (--task.slot->unfinished == 0) task.slot->strayed = false;
    const size_t earlier = damages.size();
    const auto found = [&](Place place, uint64_t first, uint64_t last, uint64_t count) {
      // A launch that began after the sweep was queued may have been ahead of it, unless in the same stream.
      tracker::Damage& damage =
          damages.emplace_back(damage_to(task, place, sweep.stream == own_ ? UINT64_MAX : sweep.queued));
      damage.first = first;
      damage.last = last;
      damage.count = count;
    };
    for_each_job(task, [&](const Job& job, Place place) {
      const Checker::Answer& said = *answer++;
      if (job.operation == Operation::verify && said[2] != 0)
        found(place, job.address + said[0], job.address + said[1], said[2]);
      if (job.operation != Operation::sum) return;
      std::optional<Checker::Answer>& before = task.array->fingerprint;
      if (task.kind == TaskKind::retire) {
        // Mending the slack changes the sum.
        if (damages.size() == earlier && is_ordered) before = said;
      } else if (before && is_ordered && *before != said) {
        const uint64_t first =
            (std::ranges::mismatch(said, *before).in1 - said.begin()) * Checker::kBlockBytes;
        found(place, job.address + first,
              job.address + std::min(first + Checker::kBlockBytes, task.array->size) - 1, 0);
        before = said;
      }
    });
    if (task.kind == TaskKind::prepare) task.slot->has_pattern = true;
    if (task.covered != 0) ledger_.note_intact(*task.array, task.covered);
  }
}

}  // namespace rollcage::fence
