#include "reduce/oracle.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace rollcage::reduce {

int Sample::count(const Failure& failure) const {
  int total = 0;
  for (const Share& share : shares) total += failure.matches(share.failure) ? share.runs : 0;
  return total;
}

void take_sample(Sample& sample, const Oracle& oracle, const Specimen& specimen, const Trial& trial, int jobs,
                 int most, double budget) {
  while (sample.runs < most && !trial.cancelled()) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<Failure> results(std::min(jobs, most - sample.runs));
    {
      std::vector<std::jthread> threads;
      threads.reserve(results.size());
      for (Failure& result : results) threads.emplace_back([&] { result = oracle(specimen, trial); });
    }
    if (trial.cancelled()) break;
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    sample.longest = std::max(sample.longest, seconds);
    sample.elapsed += seconds;
    for (const Failure& result : results) {
      auto share = std::ranges::find_if(sample.shares, [&](const Sample::Share& known) {
        return known.failure.site == result.site && known.failure.disguised == result.disguised &&
               known.failure.matches(result);
      });
      if (share == sample.shares.end()) share = sample.shares.insert(share, {result});
      ++share->runs;
      ++sample.runs;
    }
    if (sample.elapsed >= budget) break;
  }
  std::ranges::stable_sort(sample.shares, std::greater(), &Sample::Share::runs);
}

int usable_cores() {
  cpu_set_t cores;
  const bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
  return std::max(1, known ? CPU_COUNT(&cores) : static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace rollcage::reduce
