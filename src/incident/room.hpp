#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "incident/incident.hpp"
#include "support/result.hpp"

namespace rollcage::incident {

// Every process has its own limit on findings, but a job can start any number of processes.
constexpr uint64_t kMostIncidentsInFolder = 2000;
constexpr uint64_t kMostBytesInFolder = uint64_t{2} << 30;

// The start of the name of a folder that is still being written.
constexpr char kDraftPrefix[] = ".draft-";

// What the folder of incidents holds at one moment. None is ever removed to make room; only the drafts of
// writers that were killed long ago are.
class Room {
 public:
  explicit Room(std::string out);

  // The folder of the same warning or repair from an earlier process. An error is never a repeat.
  std::optional<std::string> find_repeat(const Incident& incident) const;

  // Fails at either limit. For an error, only errors count.
  support::Result<> check(findings::Severity severity) const;

  // Has git pass over the incidents, unless the folder is the user's project or has its own .gitignore.
  void hide_from_git() const;

 private:
  std::string out_;
  std::vector<std::string> folders_;
};

}  // namespace rollcage::incident
