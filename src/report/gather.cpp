#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "compile/job_files.hpp"
#include "formats/bytes.hpp"
#include "report/report.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::report {
namespace {

using incident::Stored;

std::string place_key(const findings::Frame& frame) {
  return frame.file.empty() ? fmt::format("\n{}+{}", support::file_name(frame.module), frame.offset)
                            : fmt::format("\n{}:{}", frame.file, frame.line);
}

std::string likeness(const findings::Finding& finding) {
  std::string key = finding.rule + '\n';
  if (const auto& culprit = finding.culprit) {
    key += "\nculprit " + culprit->kernel + '\n';
    // The call that noticed, and so the message, is a matter of timing. A library's line counts beside the
    // user's, since one model(x) leads to many launches of one kernel.
    if (const findings::Frame* frame = culprit->at.headline())
      return key + place_key(*frame) +
             (culprit->at.python.empty() ? "" : place_key(culprit->at.python.front()));
  }
  key += support::without_numbers(finding.message);
  if (const findings::Frame* frame = finding.at.headline()) key += place_key(*frame);
  for (const findings::Detail& detail : finding.details) {
    if (detail.kind == findings::Detail::Kind::crash_site) key += '\n' + detail.text;
  }
  return key;
}

bool same_event(const Stored& left, const Stored& right) {
  const incident::Incident& one = left.incident;
  const incident::Incident& other = right.incident;
  return one.time == other.time && one.process.pid == other.process.pid &&
         one.process.host == other.process.host;
}

// The folder that it would be in.
std::string cause_of(const Stored& stored) {
  return stored.folder.substr(0, stored.folder.rfind('/') + 1) + stored.incident.cause;
}

}  // namespace

bool is_reduced(const Stored& stored) {
  return stored.incident.finding.find(findings::Detail::Kind::reduced) != nullptr;
}

uint64_t Group::count() const {
  uint64_t total = 0;
  for (const Stored& stored : incidents) total = formats::saturating_add(total, stored.incident.count);
  return total;
}

support::Result<Report> gather(const std::string& path) {
  const auto folders = incident::find_incidents(path);
  if (!folders) return folders.error();
  Report report;
  std::vector<Stored> all;
  for (const std::string& folder : *folders) {
    auto stored = incident::read(folder);
    if (!stored) {
      report.damage.push_back(stored.error().message);
      continue;
    }
    report.damage.insert(report.damage.end(), stored->damage.begin(), stored->damage.end());
    all.push_back(std::move(*stored));
  }
  if (all.empty()) return support::Error{report.damage.front()};

  // A reduced incident stands for its original, beside which it usually lies.
  std::ranges::stable_sort(
      all, {}, [](const Stored& stored) { return std::pair(stored.incident.time, !is_reduced(stored)); });
  // Hosts' clocks may put a consequence before its cause. One whose cause is not here stands alone.
  std::set<std::string> causes;
  for (const Stored& stored : all) {
    if (stored.incident.cause.empty()) causes.insert(stored.folder);
  }
  const auto consequences = std::stable_partition(
      all.begin(), all.end(), [&](const Stored& stored) { return !causes.contains(cause_of(stored)); });
  std::map<std::string, size_t> group_of;
  std::map<std::string, size_t> group_of_folder;
  for (Stored& stored : std::span(all.begin(), consequences)) {
    const auto [entry, fresh] = group_of.emplace(likeness(stored.incident.finding), report.groups.size());
    Group& group = fresh ? report.groups.emplace_back() : report.groups[entry->second];
    group_of_folder[stored.folder] = entry->second;
    if (!fresh && is_reduced(group.incidents.back()) && same_event(group.incidents.back(), stored)) continue;
    if (fresh && stored.has("job.json")) {
      auto job = compile::load_job(stored.folder);
      if (job) group.job = std::move(*job);
      if (!job) report.damage.push_back(job.error().message);
    }
    group.incidents.push_back(std::move(stored));
  }
  for (Stored& stored : std::span(consequences, all.end()))
    report.groups[group_of_folder.at(cause_of(stored))].consequences.push_back(std::move(stored));
  return report;
}

}  // namespace rollcage::report
