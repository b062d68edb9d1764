#include "tracker/captures.hpp"

#include <utility>

namespace rollcage::tracker {

void Captures::begin(uint64_t stream, Capture capture) {
  const std::lock_guard lock(mutex_);
  origins_[stream] = stream;
  captures_[stream] = std::move(capture);
  any_ = true;
  ++epoch_;
}

std::optional<Capture> Captures::end(uint64_t stream) {
  if (!any()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return end_locked(stream);
}

std::vector<Capture> Captures::end_owned(uint64_t context) {
  std::vector<Capture> ended;
  if (!any()) return ended;
  const std::lock_guard lock(mutex_);
  for (auto next = captures_.begin(); next != captures_.end();) {
    const auto& [stream, capture] = *next++;
    if (capture.context == context) ended.push_back(*end_locked(stream));
  }
  return ended;
}

std::optional<Capture> Captures::end_locked(uint64_t stream) {
  std::erase_if(origins_, [&](const auto& entry) { return entry.first == stream || entry.second == stream; });
  any_ = !origins_.empty();
  ++epoch_;
  auto ended = captures_.extract(stream);
  return ended ? std::optional(std::move(ended.mapped())) : std::nullopt;
}

void Captures::record(uint64_t event, uint64_t stream) {
  if (!any()) return;
  const std::lock_guard lock(mutex_);
  origins_.erase(event);
  if (const auto found = origins_.find(stream); found != origins_.end())
    origins_.emplace(event, found->second);
}

void Captures::wait(uint64_t stream, uint64_t event) {
  if (!any()) return;
  const std::lock_guard lock(mutex_);
  const auto found = origins_.find(event);
  if (found != origins_.end() && origins_.emplace(stream, found->second).second) ++epoch_;
}

Capture* Captures::find(uint64_t member) {
  const auto origin = origins_.find(member);
  return origin == origins_.end() ? nullptr : &captures_.at(origin->second);
}

std::shared_ptr<Graph> Captures::graph_of(uint64_t stream) const {
  const std::lock_guard lock(mutex_);
  const auto origin = origins_.find(stream);
  return origin == origins_.end() ? nullptr : captures_.at(origin->second).graph;
}

void Captures::name_graph(uint64_t stream, std::shared_ptr<const Fate> fate) {
  const std::lock_guard lock(mutex_);
  if (Capture* capture = find(stream)) capture->fate = std::move(fate);
}

std::optional<uint64_t> Captures::take_host_site(uint64_t stream) {
  const std::lock_guard lock(mutex_);
  Capture* capture = find(stream);
  if (!capture || capture->host_sites.empty()) return std::nullopt;
  const uint64_t site = capture->host_sites.back();
  capture->host_sites.pop_back();
  return site;
}

std::optional<Capture> Captures::take_unreported(uint64_t stream) {
  const std::lock_guard lock(mutex_);
  Capture* capture = find(stream);
  return capture && !std::exchange(capture->reported, true) ? std::optional(*capture) : std::nullopt;
}

std::optional<Capture> Captures::begun_by(uint64_t stream) const {
  if (!any()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = captures_.find(stream);
  return found == captures_.end() ? std::nullopt : std::optional(found->second);
}

void Captures::note_disturbance(const Disturbance& disturbance, uint64_t stream) {
  const std::lock_guard lock(mutex_);
  const Capture* only = find(stream);
  for (auto& [origin, capture] : captures_) {
    if ((!only || only == &capture) && (!capture.disturbance || capture.disturbance->error.empty()))
      capture.disturbance = disturbance;
  }
}

}  // namespace rollcage::tracker
