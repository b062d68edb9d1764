// What the guard's own kernel does, on the CPU.

#include <cstring>
#include <span>

#include "double/double.hpp"

namespace cuda_double {

void run_sweep(const char* arguments) {
  constexpr char kPattern = '\xcb';
  constexpr uint32_t kBlock = 16 << 10;
  static const auto& filled = *new std::string(2 << 20, kPattern);
  enum Operation : uint16_t { kFill, kVerify, kSum };
  struct Arguments {
    uint32_t (*answers)[16];
    uint32_t count;
    struct alignas(16) Job {
      uint64_t address;
      uint32_t length;
      uint16_t first_block;
      Operation operation;
    } jobs[128];
  } given;
  std::memcpy(&given, arguments, sizeof given);
  for (const auto& job : std::span(given.jobs, given.count)) {
    uint32_t* answer = *given.answers++;
    const auto& [base, allocation] = *find_allocation(job.address);
    char* bytes = allocation.bytes + (job.address - base);
    if (job.operation == kSum) {
      for (uint32_t start = 0; start < job.length; start += kBlock)
        *answer++ = std::hash<std::string_view>()({bytes + start, std::min(kBlock, job.length - start)});
      continue;
    }
    if (job.operation == kVerify && std::memcmp(bytes, filled.data(), job.length) == 0) continue;
    for (uint32_t at = 0; job.operation == kVerify && at < job.length; ++at) {
      if (bytes[at] == kPattern) continue;
      answer[0] = std::min(answer[0], at);
      answer[1] = at;
      ++answer[2];
    }
    std::memset(bytes, kPattern, job.length);
  }
}

}  // namespace cuda_double
