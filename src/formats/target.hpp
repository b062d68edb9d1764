#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace rollcage::formats {

// Of PTX, of NVVM IR or of a compiler. 0.0 stands for unknown.
struct Version {
  int major = 0;
  int minor = 0;

  explicit operator bool() const { return major != 0; }
  auto operator<=>(const Version&) const = default;  // NOLINT(modernize-use-nullptr)
  std::string text() const;
};

struct Architecture {
  int sm = 0;       // 90 for sm_90; 0 if unknown
  char suffix = 0;  // 'a': that chip only; 'f': its family; 0: neither

  bool operator==(const Architecture&) const = default;
  std::string text() const;  // "sm_90a"
};

// "12.4"; unknown for anything else.
Version parse_version(std::string_view text);

// "sm_90a", "compute_100f" or "lto_80"; unknown for anything else.
Architecture parse_architecture(std::string_view text);

}  // namespace rollcage::formats
