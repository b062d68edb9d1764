#include "supervise/adopted_helpers.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "support/process.hpp"

namespace rollcage::supervise {

void AdoptedHelpers::begin(support::ReceivedRequest request) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  support::send_packet(request.connection, "ready");
  starting_.push_back(std::move(request));
}

void AdoptedHelpers::add_sources(std::vector<pollfd>& sources) const {
  for (const support::ReceivedRequest& request : starting_)
    sources.push_back({request.connection.get(), POLLIN});
}

void AdoptedHelpers::look() {
  const size_t started = std::erase_if(starting_, [&](const support::ReceivedRequest& request) {
    pollfd news{request.connection.get(), POLLIN};
    if (poll(&news, 1, 0) != 1) return false;
    const pid_t helper = std::atoi(support::await_packet(request.connection, 0).value_or("").c_str());
    siginfo_t unused;
    if (helper > 0 && waitid(P_PID, helper, &unused, WEXITED | WNOHANG | WNOWAIT) == 0)
      owners_[helper] = request.pid;
    return true;
  });
  if (started > 0 && starting_.empty()) prctl(PR_SET_CHILD_SUBREAPER, 0);
}

void AdoptedHelpers::collect_leaving() {
  look();
  int milliseconds_left = 2000;
  for (const auto& [helper, owner] : owners_) {
    const std::string state = support::process_status_field(owner, support::kStateField);
    const bool leaving = state.empty() || state == "Z";
    while (waitpid(helper, nullptr, WNOHANG) == 0 && leaving && milliseconds_left-- > 0) usleep(1000);
  }
}

}  // namespace rollcage::supervise
