#include "diagnose/job/view.hpp"

#include <algorithm>

namespace rollcage::diagnose::job {

const Channel* View::latest_channel() const {
  const auto latest = std::ranges::min_element(channels, {}, &Channel::age);
  return latest == channels.end() ? nullptr : &*latest;
}

const Call* View::call_at(const Channel& channel, uint64_t number) const {
  const uint64_t place = number - channel.first;
  return place < channel.recent.size() && channel.recent[place] < calls.size() ? &calls[channel.recent[place]]
                                                                               : nullptr;
}

std::vector<Site*> View::sites() {
  std::vector<Site*> all{&last_call.at};
  const auto add = [&](auto& parts) {
    for (auto& part : parts) all.push_back(&part.at);
  };
  add(threads);
  add(running);
  add(memory);
  add(findings);
  add(calls);
  return all;
}

}  // namespace rollcage::diagnose::job
