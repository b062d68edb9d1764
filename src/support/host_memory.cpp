#include "support/host_memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "support/kernel.hpp"

namespace rollcage::support {
namespace {

using Obstacle = Reach::Obstacle;

constexpr uint64_t kSamples = 64;

uint64_t page_of(uint64_t address) {
  return address & ~(kPageSize - 1);
}

// `find` gives the mapping at an address, or nothing if it cannot tell.
template <class Find>
std::optional<Reach> walk_mappings(uint64_t address, uint64_t size, Access access, Find find) {
  Reach result;
  while (result.bytes < size && result.whole()) {
    const std::optional<Mapping> mapping = find(address + result.bytes);
    if (!mapping) return std::nullopt;
    result.in_file |= mapping->inode != 0;
    if (!mapping->holds(address + result.bytes)) {
      result.obstacle = Obstacle::unmapped;
    } else if (!mapping->readable && !mapping->writable) {  // on x86, what can be written can be read
      result.obstacle = Obstacle::no_access;
    } else if (access == Access::write && !mapping->writable) {
      result.obstacle = Obstacle::read_only;
    } else {
      result.bytes = std::min(size, mapping->end - address);
    }
  }
  return result;
}

bool populate(uint64_t page, uint64_t size, Access access) {
  return syscall(SYS_madvise, page, size, access == Access::write ? kPopulateWrite : kPopulateRead) == 0;
}

bool can_populate() {
  static const bool kSupported = populate(0, 0, Access::read);
  return kSupported;
}

bool page_is_usable(uint64_t page, Access access) {
  if (can_populate()) return populate(page, kPageSize, access);
  char byte = 0;
  const iovec into{&byte, 1};
  const iovec from{reinterpret_cast<void*>(page), 1};
  return syscall(SYS_process_vm_readv, getpid(), &into, 1UL, &from, 1UL, 0UL) == 1 || errno != EFAULT;
}

bool samples_are_usable(uint64_t address, uint64_t size, Access access) {
  if (address + size < address) return false;
  const uint64_t first = page_of(address);
  const uint64_t last = page_of(address + size - 1);
  const uint64_t span = last - first + kPageSize;
  if (span <= kSamples * kPageSize && can_populate()) return populate(first, span, access);
  if (syscall(SYS_msync, first, span, MS_ASYNC) != 0) return false;
  // A sample costs as much as copying 4 KiB, so there is one for each 256 KiB until there are enough.
  const uint64_t stride = std::max(kSamples * kPageSize, page_of(span / kSamples));
  for (uint64_t page = first; page < last; page += stride) {
    if (!page_is_usable(page, access)) return false;
  }
  return page_is_usable(last, access);
}

// The kernel reads the eight bytes of the set before it rejects the operation, and shares nothing between
// threads to do so.
bool kernel_can_read(uint64_t address) {
  const int before = errno;
  const bool failed = syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) != 0;
  return std::exchange(errno, before) == EINVAL && failed;
}

// For part of one mapping.
std::optional<uint64_t> end_of_file(uint64_t start, uint64_t end) {
  const auto missing = [](uint64_t page) {
    return !populate(page, kPageSize, Access::read) && errno == EFAULT;
  };
  uint64_t low = page_of(start);
  uint64_t high = page_of(end - 1);
  if (!missing(high)) return std::nullopt;
  while (low < high) {
    const uint64_t middle = page_of(low + (high - low) / 2);
    if (missing(middle)) {
      high = middle;
    } else {
      low = middle + kPageSize;
    }
  }
  return std::max(low, start);
}

}  // namespace

// Flat, since it is on the way of every copy.
[[gnu::flatten]] Reach reach(uint64_t address, uint64_t size, Access access) {
  const auto query = [](uint64_t at) { return query_mapping(at); };
  if (const auto exact = walk_mappings(address, size, access, query)) return *exact;
  return reach_by_sampling(address, size, access);
}

[[gnu::noinline]] Reach reach_by_sampling(uint64_t address, uint64_t size, Access access) {
  if (size == 0 || samples_are_usable(address, size, access)) return {size};
  // A sample also fails on memory that is fine, such as a device's, so the map has the last word.
  const auto mappings = read_mappings();
  if (!mappings) return {size};
  return *walk_mappings(address, size, access, [&](uint64_t at) {
    const auto found = std::ranges::upper_bound(*mappings, at, {}, &Mapping::end);
    return std::optional(found == mappings->end() ? Mapping{} : Mapping(*found));
  });
}

bool is_short_and_readable(uint64_t address, uint64_t size) {
  static const bool kTellsApart = !kernel_can_read(1);
  const uint64_t in_first_page = kPageSize - address % kPageSize;
  if (!kTellsApart || size < sizeof(uint64_t) || size > in_first_page + kPageSize) return false;
  // Within the range, and across the border between its pages if it has two.
  return kernel_can_read(address + std::min(in_first_page - 1, size - sizeof(uint64_t)));
}

Reach within_files(uint64_t address, Reach mapped) {
  const uint64_t end = address + mapped.bytes;
  for (uint64_t at = address; mapped.in_file && at < end;) {
    const auto mapping = query_mapping(at);
    if (!mapping || !mapping->holds(at)) break;
    const uint64_t stop = std::min(end, mapping->end);
    // A page that the program supplies on demand can be missing to the kernel, and there for the driver.
    const auto missing = mapping->inode ? end_of_file(at, stop) : std::nullopt;
    if (missing && !is_filled_on_demand(*mapping)) return {*missing - address, Obstacle::end_of_file, true};
    at = stop;
  }
  return mapped;
}

}  // namespace rollcage::support
