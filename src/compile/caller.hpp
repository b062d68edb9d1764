#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/digest.hpp"
#include "support/result.hpp"

// What a compile can depend on beside its job and its files: the state of the thread that asks for it. A
// worker is given all of it.
namespace rollcage::compile {

// What a worker is set up for. When any of it changes, the job goes on in a new one.
struct Caller {
  // Of the calling thread. It fails without /proc.
  static support::Result<Caller> now();

  bool operator==(const Caller&) const = default;

  // The user, groups and capabilities. An exec can change them, so a worker checks that it has the same.
  std::string rights;
  // Those, and all else that a template can only inherit: the umask, limits, root, namespaces and filters.
  support::Digest inherited;
  support::Digest folder_and_environment;
  // The size of its stack, if that is more than a process's first thread has.
  uint64_t large_stack = 0;
};

// The locale and the floating-point modes. They can change the code, so they are part of the cache's key.
struct ThreadModes {
  static ThreadModes now();
  void apply() const;

  std::vector<std::string> locale;  // a name for each category
  uint32_t sse = 0;
  uint16_t x87 = 0;
};

}  // namespace rollcage::compile
