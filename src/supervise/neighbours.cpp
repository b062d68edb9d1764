#include "supervise/neighbours.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

namespace rollcage::supervise {

void Neighbours::meet(const std::string& communicator, const WatchedProcess& process,
                      const std::string& supervisor) {
  constexpr size_t kMostListeners = 256;
  const std::string name =
      fmt::format("ranks-of-rollcage-{}-{}", geteuid(), std::strtoull(communicator.c_str(), nullptr, 10));
  if (listeners_.contains(name) || listeners_.size() == kMostListeners) return;
  if (auto listener = support::listen_for_requests(name)) {
    listeners_[name] = std::move(*listener);
    return;
  }
  const int recording = process.recording_descriptor();
  support::send_request_to(name, support::Request::neighbour, fmt::format("{} {}", process.pid(), supervisor),
                           {&recording, 1});
}

void Neighbours::look() {
  for (const auto& [name, listener] : listeners_) {
    while (auto request = support::accept_request(listener)) {
      const std::string supervisor = request->bytes.substr(request->bytes.find(' ') + 1);
      request->pid = std::atoi(request->bytes.c_str());
      const auto is_known = [&](const Stranger& known) {
        return known.process.pid() == request->pid && known.supervisor == supervisor;
      };
      if (!request->same_user || std::ranges::any_of(strangers_, is_known)) continue;
      if (auto process = WatchedProcess::adopt(std::move(*request)))
        strangers_.push_back({std::move(*process), supervisor});
    }
  }
}

void Neighbours::dismiss() {
  listeners_.clear();
  strangers_.clear();
}

}  // namespace rollcage::supervise
