#include "support/mapping_mark.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/host_memory.hpp"

namespace rollcage::support {
namespace {

// Negative if it is unmapped or the kernel will not say.
int policy_at(uint64_t address) {
  int policy = 0;
  return syscall(SYS_get_mempolicy, &policy, nullptr, 0, address, MPOL_F_ADDR) == 0 ? policy : -1;
}

bool set_policy(uint64_t start, uint64_t end, int policy) {
  return syscall(SYS_mbind, start, end - start, policy, nullptr, 0, 0) == 0;
}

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

// True also where that cannot be told.
bool maps_a_file(uint64_t start, uint64_t end) {
  if (query_mapping(start)) return reach(start, end - start, Access::read).in_file;
  const auto mappings = read_mappings();
  return !mappings || std::ranges::any_of(*mappings, [&](const Mapping& mapping) {
    return mapping.inode != 0 && mapping.start < end && mapping.end > start;
  });
}

}  // namespace

MappingMark::MappingMark(uint64_t address, uint64_t size)
    : resident_(!find_in_mappings(address, address + size, absent) && !absent(address + size - 1)) {
  if (const auto mapping = query_mapping(address); mapping && mapping->holds(address + size - 1))
    file_ = *mapping;
  // The policy of shared memory is that of every process that maps it.
  if (maps_a_file(address, address + size)) return;
  // A partial page may be shared with another registration, and a policy that is set is the program's.
  const uint64_t start = (address + kPageSize - 1) & ~(kPageSize - 1);
  const uint64_t end = (address + size) & ~(kPageSize - 1);
  const auto has_policy = [](uint64_t at) { return policy_at(at) != MPOL_DEFAULT; };
  const auto lacks_mark = [](uint64_t at) { return policy_at(at) != MPOL_LOCAL; };
  if (start >= end || find_in_mappings(start, end, has_policy) || !set_policy(start, end, MPOL_LOCAL)) return;
  if (find_in_mappings(start, end, lacks_mark)) return;  // some sandboxes accept a policy and forget it
  policy_start_ = start;
  policy_end_ = end;
}

std::optional<uint64_t> MappingMark::replaced(uint64_t address, uint64_t size) const {
  if (file_.inode != 0) {
    return find_in_mappings(address, address + size, [&](uint64_t at) {
      const auto now = query_mapping(at);
      return (now && (now->inode != file_.inode || now->start - now->offset != file_.start - file_.offset)) ||
             (resident_ && absent(at));
    });
  }
  const uint64_t start = std::max(address, policy_start_);
  const uint64_t end = std::min(address + size, policy_end_);
  if (start >= end) return resident_ ? find_in_mappings(address, address + size, absent) : std::nullopt;
  return find_in_mappings(start, end, [](uint64_t at) {
    const int policy = policy_at(at);
    return policy == MPOL_DEFAULT || (policy < 0 && errno == EFAULT);
  });
}

void MappingMark::remove() const {
  if (policy_start_ < policy_end_ && policy_at(policy_start_) == MPOL_LOCAL) {
    set_policy(policy_start_, policy_end_, MPOL_DEFAULT);
  }
}

}  // namespace rollcage::support
