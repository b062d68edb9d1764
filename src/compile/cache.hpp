#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "settings/settings.hpp"
#include "support/digest.hpp"
#include "support/result.hpp"

namespace rollcage::compile {

// Values by key in a folder that any number of processes may use at once. An entry is whole or absent, a
// damaged one reads as absent, and the least recently used go when the folder is over its limit.
class Cache {
 public:
  struct Statistics {
    uint64_t entries = 0;
    uint64_t bytes = 0;
    uint64_t hits = 0;
    uint64_t misses = 0;
  };

  Cache(std::string folder, uint64_t limit) : folder_(std::move(folder)), limit_(limit) {}
  explicit Cache(const settings::Settings& settings);

  // Empty if neither the settings nor the environment give one.
  const std::string& folder() const { return folder_; }

  std::optional<std::string> find(const support::Digest& key) const;
  support::Result<> store(const support::Digest& key, std::string_view value) const;
  void count(bool hit) const;

  // The digest of a file's contents. It is remembered here until the file changes.
  support::Digest contents_of(const std::string& path) const;

  support::Result<Statistics> statistics() const;
  // Removes only what Rollcage wrote.
  support::Result<> clear() const;

 private:
  std::string folder_;
  uint64_t limit_;
};

// The folder, within a cache's, of the PTX that is or was being compiled by the driver.
inline constexpr std::string_view kInFlightFolder = "/in-flight";

}  // namespace rollcage::compile
