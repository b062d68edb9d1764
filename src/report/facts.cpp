#include "report/facts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "findings/text.hpp"
#include "report/history.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::report {
namespace {

constexpr size_t kMostRows = 16;

void limit_rows(Rows& rows) {
  if (rows.size() <= kMostRows + 1) return;
  const size_t more = rows.size() - kMostRows;
  rows.resize(kMostRows);
  rows.emplace_back("", fmt::format("and {} more", support::with_commas(more)));
}

}  // namespace

std::string describe_time(double time) {
  const auto seconds = static_cast<time_t>(time);
  tm parts{};
  char text[32];
  strftime(text, sizeof text, "%F %T", gmtime_r(&seconds, &parts));
  return fmt::format("{}.{:03} UTC", text, static_cast<int>((time - static_cast<double>(seconds)) * 1000));
}

std::string describe_spread(const Group& group) {
  std::set<std::pair<std::string, int>> processes;
  std::set<int> ranks;
  for (const incident::Stored& stored : group.incidents) {
    processes.emplace(stored.incident.process.host, stored.incident.process.pid);
    if (const auto rank = stored.incident.process.rank) ranks.insert(*rank);
  }
  std::string text = group.count() == 1 ? "once" : support::with_commas(group.count()) + " times";
  if (processes.size() > 1) text += fmt::format(" in {} processes", processes.size());
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const int rank : ranks) names.push_back(std::to_string(rank));
  if (names.size() > kMostRows) names = {names[0], names[1], "...", names.back()};
  if (!names.empty())
    text += fmt::format(" (rank{} {})", names.size() > 1 ? "s" : "", support::join(names, ", "));
  return text;
}

std::string describe_whole(const Report& report) {
  size_t incidents = 0;
  for (const Group& group : report.groups) incidents += group.incidents.size() + group.consequences.size();
  return fmt::format("{} problems in {} incidents, earliest first", report.groups.size(),
                     support::with_commas(incidents));
}

std::string describe_place(const findings::Finding& finding) {
  const std::string site = describe_site(finding.culprit ? finding.culprit->at : finding.at);
  if (!finding.culprit) return site.empty() ? "" : "at " + site;
  const std::string& kernel = finding.culprit->kernel;
  if (!finding.chart.rows.empty()) return site.empty() ? "" : "at " + site;
  return fmt::format("in {}{}{}", kernel.empty() ? "a graph" : support::abbreviated(kernel),
                     site.empty() ? "" : " from ", site);
}

Rows occurrence_rows(const Group& group, bool with_hosts) {
  const auto noticed = [](const incident::Stored& stored) {
    return describe_site(stored.incident.finding.at);
  };
  const bool scattered =
      group.first().incident.finding.culprit && std::ranges::any_of(group.incidents, [&](auto& stored) {
        return noticed(stored) != noticed(group.first());
      });
  Rows rows;
  for (const incident::Stored& stored : group.incidents) {
    const incident::Process& process = stored.incident.process;
    rows.emplace_back(
        describe_time(stored.incident.time),
        fmt::format(
            "{}process {}{}{}{}: {}", process.rank ? fmt::format("rank {}, ", *process.rank) : "",
            process.pid, with_hosts && !process.host.empty() ? " on " + process.host : "",
            stored.incident.count > 1 ? ", " + support::with_commas(stored.incident.count) + " times" : "",
            scattered && !noticed(stored).empty() ? ", noticed at " + noticed(stored) : "",
            support::shown_path(stored.folder)));
  }
  limit_rows(rows);
  return rows;
}

Rows consequence_rows(const Group& group) {
  Rows rows;
  for (const incident::Stored& stored : group.consequences) {
    const incident::Process& process = stored.incident.process;
    rows.emplace_back(
        process.rank ? fmt::format("rank {}", *process.rank) : fmt::format("process {}", process.pid),
        fmt::format("{} ({})", findings::summary(stored.incident.finding),
                    support::file_name(stored.folder)));
  }
  limit_rows(rows);
  return rows;
}

Rows stack_rows(const findings::Site& site) {
  Rows rows;
  for (const auto* frames : {&site.python, &site.native}) {
    Rows some;
    for (const findings::Frame& frame : *frames)
      some.emplace_back(!some.empty() ? "" : frames == &site.python ? "Python" : "native", describe(frame));
    limit_rows(some);
    rows.insert(rows.end(), some.begin(), some.end());
  }
  return rows;
}

Rows compile_rows(const Group& group) {
  Rows rows;
  if (!group.job) return rows;
  const compile::Family family = group.job->compiler.family;
  for (const compile::JobCall& call : group.job->calls) {
    std::vector<std::string> words = call.options;
    for (const compile::Input& input : call.inputs) words.push_back(input.name.value_or("unnamed"));
    for (std::string& word : words) word = support::abbreviated(word);
    rows.emplace_back(fmt::format("{}{}", traits(family).prefix, function_name(family, call.step)),
                      support::abbreviated(support::join(words, " "), 2000));
  }
  limit_rows(rows);
  return rows;
}

Rows version_rows(const Group& group) {
  const incident::Incident& incident = group.first().incident;
  Rows rows = incident.versions;
  if (group.job) rows.emplace_back("compiler", group.job->compiler.title());
  if (!incident.process.program.empty()) rows.emplace_back("program", incident.process.program);
  return rows;
}

Rows file_rows(const Group& group) {
  Rows rows;
  for (const auto& [name, size] : group.first().attachments)
    rows.emplace_back(name, support::describe_size(size));
  limit_rows(rows);
  return rows;
}

}  // namespace rollcage::report
