#include "incident/room.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <chrono>
#include <filesystem>

#include "support/text.hpp"

namespace rollcage::incident {
namespace {

namespace fs = std::filesystem;

template <class Visit>
void each_entry(const fs::path& folder, Visit visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) visit(*entry);
}

bool is_abandoned(const fs::directory_entry& draft) {
  std::error_code error;
  const auto changed = draft.last_write_time(error);
  return !error && fs::file_time_type::clock::now() - changed > std::chrono::hours(24);
}

}  // namespace

support::Result<> check_room(const std::string& out) {
  uint64_t incidents = 0;
  uint64_t bytes = 0;
  each_entry(out, [&](const fs::directory_entry& folder) {
    std::error_code error;
    const std::string name = folder.path().filename();
    // The user may keep other things there.
    const bool draft = fnmatch((std::string(kDraftPrefix) + "??????").c_str(), name.c_str(), 0) == 0;
    if (!draft && fnmatch("2???????[-]??????[-][0-9]*-*", name.c_str(), 0) != 0) return;
    if (draft && is_abandoned(folder)) {
      fs::remove_all(folder, error);
      return;
    }
    ++incidents;
    each_entry(folder, [&](const fs::directory_entry& file) {
      const uint64_t size = file.file_size(error);
      bytes += error ? 0 : size;
    });
  });
  if (incidents < kMostIncidentsInFolder && bytes < kMostBytesInFolder) return {};
  return support::Error{
      fmt::format("{} is full, with {} incidents in {}; remove some, or choose another --out", out, incidents,
                  support::describe_size(bytes))};
}

}  // namespace rollcage::incident
