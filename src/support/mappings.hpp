#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollcage::support {

// One entry of this process's memory map.
struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  bool readable = false;
  bool writable = false;
  uint64_t inode = 0;   // 0 for anonymous private memory
  uint64_t offset = 0;  // of `start` in the file
  bool executable = false;

  bool holds(uint64_t address) const { return address >= start && address < end; }
};

// The mapping that holds `address`, or an empty one, in one system call. Nothing before Linux 6.11.
std::optional<Mapping> query_mapping(uint64_t address);

struct NamedMapping : Mapping {
  std::string path;  // or a name such as "[heap]", or empty
};

// Every mapping, in order, at the cost of a millisecond or so. Nothing if /proc is missing. A pid of 0 is
// this process.
std::optional<std::vector<NamedMapping>> read_mappings(int pid = 0);

// The mapping that holds `address` on any kernel, or an empty one.
Mapping mapping_at(uint64_t address);

// Whether a userfaultfd supplies the pages of the mapping that starts here. The first answer is slow.
bool is_filled_on_demand(const Mapping& mapping);

// The path of the library that holds the address; empty for the program itself, and for none.
std::string library_at(uint64_t address);

// Whether the bytes come from the file of the program or of a library that is loaded.
bool is_in_loaded_object(std::string_view bytes);

}  // namespace rollcage::support
