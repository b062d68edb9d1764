#include <fmt/core.h>

#include <limits>

#include "cli/rerun.hpp"

namespace rollcage::cli {

int replay(const RerunRequest& request) {
  using Kind = reduce::Failure::Kind;
  constexpr int kUsualRuns = 20;
  constexpr double kUsualSeconds = 2;
  constexpr int kAsRecorded = 1;
  constexpr int kOtherwise = 3;

  catch_interruptions();
  const auto rerun = begin_rerun(request);
  if (!rerun) return unusable(rerun.error());
  const reduce::Replay& replay = rerun->replay;
  // One at a time: runs side by side would be slower than the recorded one was.
  reduce::Sample sample;
  take_sample(sample, job_oracle(replay, rerun->scratch.path()), reduce::specimen_of(replay.job),
              {replay.seconds, true, interruption}, 1, request.runs ? request.runs : kUsualRuns,
              request.runs ? std::numeric_limits<double>::infinity() : kUsualSeconds);

  int status = 0;
  int failed = 0;
  for (const auto& [failure, runs] : sample.shares) {
    if (failure.kind == Kind::not_run) return unusable({failure.cause});
    const bool same = replay.as_recorded(failure);
    std::string text = failure.kind == Kind::none ? "compiles" : failure.describe();
    if (failure.kind == Kind::timed_out) text += fmt::format(" of {:g} s", replay.seconds);
    if (failure.kind != Kind::none) {
      failed += runs;
      status = same || status == kAsRecorded ? kAsRecorded : kOtherwise;
    }
    const char* label = failure.kind == Kind::none ? "no failure" : same ? "as recorded" : "otherwise";
    print_row(label, fmt::format("{} of {} runs: {}", runs, sample.runs, text));
  }
  if (failed > 0 && failed < sample.runs)
    print_row("rate",
              fmt::format("the failure comes and goes: {:.0f}% of runs", 100.0 * failed / sample.runs));
  return interruption() ? interruption() : status;
}

}  // namespace rollcage::cli
