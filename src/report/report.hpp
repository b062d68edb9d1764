#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/job.hpp"
#include "incident/reader.hpp"

// Incidents for people to read. Every text in them is untrusted, and each renderer keeps it text.
namespace rollcage::report {

// Incidents of one rule with one culprit; or with none, at one place with the same message but for its
// numbers.
struct Group {
  std::vector<incident::Stored> incidents;     // earliest first
  std::optional<compile::Job> job;             // of the first
  std::vector<incident::Stored> consequences;  // that name one of them as their cause

  const incident::Stored& first() const { return incidents.front(); }
  uint64_t count() const;  // with repeats
};

bool is_reduced(const incident::Stored& stored);

struct Report {
  std::vector<Group> groups;        // earliest first
  std::vector<std::string> damage;  // what could not be read, and why
};

// `path` is an incident or a folder of them. An error if not one can be read.
support::Result<Report> gather(const std::string& path);

std::string to_text(const Report& report);
std::string to_json(const Report& report);
// Paths under `home`, or under anyone's home, begin with "~".
std::string to_markdown(const Report& report, std::string_view home);
// One page with no script, that loads nothing.
std::string to_html(const Report& report);

}  // namespace rollcage::report
