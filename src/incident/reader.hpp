#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "incident/incident.hpp"
#include "support/result.hpp"

namespace rollcage::incident {

// An incident as it is found on disk. It may come from a stranger: every text in it is untrusted.
struct Stored {
  struct Attachment {
    std::string name;
    uint64_t size = 0;
  };

  std::string folder;
  Incident incident;                    // without its files' bytes
  std::vector<Attachment> attachments;  // every plain file but the three that all incidents have, by name
  std::vector<std::string> damage;      // why a part other than the finding could not be read

  std::optional<std::set<std::string>> releasing_calls;  // by name; nothing if it was not stored

  bool has(std::string_view attachment) const;
};

// `path` is the folder or its finding.json. Follows no link inside it.
support::Result<Stored> read(const std::string& path);

// What to tell the user if the path is an archive, or a folder with one in it.
std::optional<support::Error> needs_unpacking(const std::string& path);

// Only what its finding.json holds.
support::Result<Stored> read_finding(const std::string& folder);

// `path` itself if it is an incident; else the incidents in it and in its folders, by name.
support::Result<std::vector<std::string>> find_incidents(const std::string& path);

}  // namespace rollcage::incident
