#include "compile/worker/warm_up.hpp"

#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <span>
#include <vector>

#include "support/kernel.hpp"

namespace rollcage::compile::worker {
namespace {

constexpr uintptr_t kPage = 4096;
constexpr uintptr_t kHugePage = 2 << 20;

struct Pages {
  uintptr_t start;
  uintptr_t end;
  int advice;
};

// Grows the heap and keeps it. A huge page is made and freed in a fifth of the time of as many small ones.
Pages reserve_heap(Family family) {
  constexpr size_t kLargestKept = 32 << 20;
  constexpr size_t kReserved = kLargestKept - kHugePage;
  const size_t used_by_small_compile = family == Family::nvvm ? 2 << 20 : 14 << 20;
  mallopt(M_TRIM_THRESHOLD, 8 * kLargestKept);
  mallopt(M_MMAP_THRESHOLD, kLargestKept);
  void* volatile heap = malloc(kReserved);
  const uintptr_t start = reinterpret_cast<uintptr_t>(heap) & ~(kPage - 1);
  madvise(reinterpret_cast<void*>(start), kReserved, MADV_HUGEPAGE);
  free(heap);
  return {start, start + used_by_small_compile, support::kPopulateWrite};
}

void add_segments(std::vector<Pages>& all) {
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* found) {
        const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
        const auto fixed = std::ranges::find(segments, PT_GNU_RELRO, &ElfW(Phdr)::p_type);
        for (const ElfW(Phdr) & segment : segments) {
          if (segment.p_type != PT_LOAD) continue;
          const bool written = segment.p_flags & PF_W;
          uintptr_t start = segment.p_vaddr;
          const uintptr_t end = start + segment.p_memsz;
          if (written && fixed != segments.end())
            start = std::clamp(fixed->p_vaddr + fixed->p_memsz, start, end);
          static_cast<std::vector<Pages>*>(found)->push_back(
              {(object->dlpi_addr + start) & ~(kPage - 1), object->dlpi_addr + end,
               written ? support::kPopulateWrite : support::kPopulateRead});
        }
        return 0;
      },
      &all);
}

}  // namespace

void warm_up(int socket, Family family) {
  std::vector<Pages> all{reserve_heap(family)};
  add_segments(all);
  std::ranges::stable_sort(all, {},
                           [](const Pages& pages) { return pages.advice != support::kPopulateWrite; });
  pollfd job{socket, POLLIN, 0};
  for (auto [start, end, advice] : all) {
    for (uintptr_t next = 0; start < end; start = next) {
      if (poll(&job, 1, 0) != 0) return;
      next = std::min(end, (start | (kHugePage - 1)) + 1);
      madvise(reinterpret_cast<void*>(start), next - start, advice);
    }
  }
  // The C library keeps what it has loaded, and the job most likely has the environment's locale.
  std::setlocale(LC_ALL, "");
  std::setlocale(LC_ALL, "C");
}

}  // namespace rollcage::compile::worker
