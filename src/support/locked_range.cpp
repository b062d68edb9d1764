#include "support/locked_range.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "support/host_memory.hpp"

namespace rollcage::support {
namespace {

bool absent(uint64_t address) {
  unsigned char state = 0;
  const long status = syscall(SYS_mincore, address & ~(kPageSize - 1), 1, &state);
  return status == 0 ? (state & 1) == 0 : errno == ENOMEM;
}

// The first address in each mapping from `start` to `end` for which `test` holds. Where the kernel cannot
// list mappings cheaply, only the first and last byte are tried.
template <class Test>
std::optional<uint64_t> find_in_mappings(uint64_t start, uint64_t end, Test test) {
  for (uint64_t at = start; at < end;) {
    if (test(at)) return at;
    if (at / kPageSize == (end - 1) / kPageSize) break;
    const auto mapping = query_mapping(at);
    at = mapping && mapping->holds(at) ? mapping->end : end - 1;
  }
  return std::nullopt;
}

}  // namespace

LockedRange::LockedRange(uint64_t address, uint64_t size)
    : resident_(!find_in_mappings(address, address + size, absent) && !absent(address + size - 1)) {
  if (const auto mapping = query_mapping(address); mapping && mapping->holds(address + size - 1))
    file_ = *mapping;
}

std::optional<uint64_t> LockedRange::replaced(uint64_t address, uint64_t size) const {
  const auto is_other_file = [&](uint64_t at) {
    const auto now = file_.inode != 0 ? query_mapping(at) : std::nullopt;
    return now && (now->inode != file_.inode || now->start - now->offset != file_.start - file_.offset);
  };
  return find_in_mappings(address, address + size,
                          [&](uint64_t at) { return is_other_file(at) || (resident_ && absent(at)); });
}

}  // namespace rollcage::support
