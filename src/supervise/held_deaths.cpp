#include "supervise/held_deaths.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "recorder/reader.hpp"
#include "support/file.hpp"
#include "support/ticks.hpp"

namespace rollcage::supervise {

uint64_t HeldDeaths::kills_for_memory() {
  constexpr std::string_view kCounter = "\noom_kill ";
  const auto text = support::read_file("/proc/vmstat");
  const size_t at = text ? text->find(kCounter) : std::string::npos;
  return at == std::string::npos ? 0 : std::strtoull(&(*text)[at + kCounter.size()], nullptr, 10);
}

bool HeldDeaths::may_be_deliberate(const diagnose::Death& death, const recorder::Recording& recording) const {
  return !death.is_program && death.status && WIFSIGNALED(*death.status) &&
         WTERMSIG(*death.status) == SIGKILL && recorder::Reader(recording).calls_in_flight().empty() &&
         kills_for_memory() == kills_at_start_;
}

bool HeldDeaths::had_finished(const recorder::Recording& recording) {
  constexpr double kQuietSeconds = 5;
  const std::vector<recorder::RecordedCall> calls = recorder::Reader(recording).calls();
  // It goes on unloading and freeing as it leaves.
  const auto is_work = [](const recorder::RecordedCall& call) {
    return call.role != recorder::Role::query && call.role != recorder::Role::plain;
  };
  const auto last = std::find_if(calls.rbegin(), calls.rend(), is_work);
  return last != calls.rend() &&
         support::seconds_between(last->last_tick(), support::ticks()) >= kQuietSeconds;
}

// The latest are the likeliest to explain a failure.
void HeldDeaths::hold(incident::Incident incident) {
  constexpr size_t kMostHeld = 16;
  if (incidents_.size() == kMostHeld) incidents_.erase(incidents_.begin());
  incidents_.push_back(std::move(incident));
}

}  // namespace rollcage::supervise
