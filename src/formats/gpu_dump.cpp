#include "formats/gpu_dump.hpp"

#include <elf.h>

#include <algorithm>
#include <map>

#include "formats/bytes.hpp"

namespace rollcage::formats {
namespace {

enum DumpSection : uint32_t {
  kRelocatedImage = SHT_LOUSER + 7,
  kBacktrace = SHT_LOUSER + 8,
  kMultiprocessors = SHT_LOUSER + 11,
  kGrids = SHT_LOUSER + 12,
  kBlocks = SHT_LOUSER + 13,
  kWarps = SHT_LOUSER + 14,
  kLanes = SHT_LOUSER + 15,
};

constexpr size_t kDeepestDumpedStack = 64;
constexpr uint32_t kFailedAssertion = 12;

// Newer drivers append fields to a row, so one that a row lacks reads as 0.
template <class T>
T row_field(std::string_view row, size_t offset) {
  return read_at<T>(row, offset).value_or(T{});
}

class DumpTables {
 public:
  DumpTables(std::string_view bytes, std::vector<Elf64_Shdr> sections)
      : bytes_(bytes), sections_(std::move(sections)) {
    for (size_t index = 0; index < sections_.size(); ++index) {
      const Elf64_Shdr& section = sections_[index];
      if (section.sh_type == kBacktrace) backtraces_[{section.sh_link, section.sh_info}] = index;
    }
  }

  GpuDump read() const {
    GpuDump dump;
    for (size_t index = 0; index < sections_.size(); ++index) {
      const Elf64_Shdr& section = sections_[index];
      if (section.sh_type == kRelocatedImage) dump.images.push_back(contents(index));
      if (section.sh_type == kLanes && !row(index, 0).empty()) dump.warps.push_back(warp(index));
      if (section.sh_type != kGrids && section.sh_type != kMultiprocessors) continue;
      for (size_t number = 0; !row(index, number).empty(); ++number) {
        const std::string_view entry = row(index, number);
        if (section.sh_type == kGrids) {
          dump.grids.push_back({row_field<uint64_t>(entry, 0), row_field<uint64_t>(entry, 24)});
        } else if (const auto exception = row_field<uint32_t>(entry, 8)) {
          dump.faults.push_back(
              {exception, row_field<uint32_t>(entry, 12) ? row_field<uint64_t>(entry, 16) : 0});
        }
      }
    }
    return dump;
  }

 private:
  std::string_view contents(size_t index) const {
    return slice(bytes_, sections_[index].sh_offset, sections_[index].sh_size);
  }

  // Empty if there is no such row.
  std::string_view row(size_t index, size_t number) const {
    if (index >= sections_.size() || sections_[index].sh_entsize < sizeof(uint64_t)) return {};
    return slice(contents(index), saturating_multiply(number, sections_[index].sh_entsize),
                 sections_[index].sh_entsize);
  }

  std::string_view parent_row(size_t index) const {
    return index < sections_.size() ? row(sections_[index].sh_link, sections_[index].sh_info)
                                    : std::string_view();
  }

  DumpedWarp warp(size_t lanes) const {
    constexpr size_t kLanesInWarp = 32;
    const std::string_view warp_row = parent_row(lanes);
    const std::string_view block_row = parent_row(sections_[lanes].sh_link);
    const auto active = row_field<uint32_t>(warp_row, 16);
    // A lane that faulted counts for more than one that is active, and that for more than any other.
    const auto interest = [&](size_t number) {
      const std::string_view lane = row(lanes, number);
      return (row_field<uint32_t>(lane, 32) != 0 ? 2 : 0) +
             (active >> (row_field<uint32_t>(lane, 16) % kLanesInWarp) & 1);
    };
    size_t chosen = 0;
    for (size_t number = 1; number < kLanesInWarp && !row(lanes, number).empty(); ++number) {
      if (interest(number) > interest(chosen)) chosen = number;
    }

    const std::string_view lane = row(lanes, chosen);
    const bool has_fault_address = row_field<uint32_t>(warp_row, 24) != 0;
    DumpedWarp result{
        row_field<uint64_t>(block_row, 0), row_field<Index3>(block_row, 8),
        row_field<Index3>(lane, 20),       {row_field<uint64_t>(has_fault_address ? warp_row : lane, 0)},
        row_field<uint32_t>(lane, 32),     row_field<uint32_t>(warp_row, 20) != 0};
    for (size_t number = 0; number < kLanesInWarp; ++number) {
      result.faulted_lanes += row_field<uint32_t>(row(lanes, number), 32) != 0 ? 1 : 0;
    }
    if (const auto calls = backtraces_.find({lanes, chosen}); calls != backtraces_.end()) {
      for (size_t level = 0; level < kDeepestDumpedStack && !row(calls->second, level).empty(); ++level) {
        result.stack.push_back(row_field<uint64_t>(row(calls->second, level), 8));
      }
    }
    return result;
  }

  std::string_view bytes_;
  std::vector<Elf64_Shdr> sections_;
  std::map<std::pair<size_t, size_t>, size_t> backtraces_;  // by the table of lanes, and the row in it
};

}  // namespace

support::Result<GpuDump> read_gpu_dump(std::string_view bytes) {
  const auto header = read_at<Elf64_Ehdr>(bytes, 0);
  if (!header || !bytes.starts_with(ELFMAG) || header->e_type != ET_CORE || header->e_machine != EM_CUDA) {
    return support::Error{"it is not a GPU core dump, or is not complete"};
  }
  // A busy GPU has more sections than the header can count, and the first section then holds the count.
  const auto first = read_at<Elf64_Shdr>(bytes, header->e_shoff);
  const uint64_t count = header->e_shnum != 0 || !first ? header->e_shnum : first->sh_size;
  const std::string_view table = slice(bytes, header->e_shoff);
  if (!first || count > table.size() / sizeof(Elf64_Shdr))
    return support::Error{"the GPU core dump is cut short"};
  std::vector<Elf64_Shdr> sections(count);
  table.copy(reinterpret_cast<char*>(sections.data()), count * sizeof(Elf64_Shdr));

  // Sections that overlap could make a small file take any amount of work.
  uint64_t claimed = 0;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type >= kRelocatedImage) claimed = saturating_add(claimed, section.sh_size);
  }
  if (claimed > bytes.size()) return support::Error{"the GPU core dump is damaged"};
  return DumpTables(bytes, std::move(sections)).read();
}

bool GpuDump::has_failed_assertion() const {
  return std::ranges::count(warps, kFailedAssertion, &DumpedWarp::exception) > 0 ||
         std::ranges::count(faults, kFailedAssertion, &DumpedFault::exception) > 0;
}

std::string_view exception_name(uint32_t exception) {
  switch (exception) {
    case 1:
    case 10:
    case 14: return "illegal address";
    case 2:
    case 3:
    case 9: return "stack overflow";
    case 4: return "illegal instruction";
    case 5: return "shared or local address out of range";
    case 6:
    case 11: return "misaligned address";
    case 7: return "address in the wrong address space";
    case 8: return "jump to an invalid address";
    case kFailedAssertion: return "failed assertion";
    case 13: return "error in a device system call";
    case 15:
    case 16: return "system-wide atomic on memory that does not allow it";
    case 17:
    case 18: return "access outside the cluster's shared memory";
    case 19: return "overwritten stack canary";
    default: return "exception of a kind that we do not know";
  }
}

}  // namespace rollcage::formats
