#include "fence/checker.hpp"

#include <algorithm>

namespace rollcage::fence {
namespace {

using cuda::ask;
using cuda::real;

constexpr unsigned kThreads = 256;
static_assert(sizeof(Checker::Job) == 16 && Checker::kMostJobs == 128 && Checker::kPattern == 0xcb &&
              Checker::kBlockBytes == 16384 && sizeof(Checker::Answer) == 64);

// A block takes 16 KiB of one job, and each of its threads four words of 16 bytes. It is written as PTX so
// that building Rollcage needs no CUDA compiler, and any GPU can run it.
constexpr char kSweepKernel[] = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry rollcage_sweep(.param .u64 answers, .param .u32 count, .param .align 16 .b8 jobs[2048]) {
  .shared .align 4 .u32 total;
  .reg .pred %is, %also, %leads;
  .reg .b32 %low, %high, %middle, %block, %thread, %operation, %first, %length, %step, %byte, %offset;
  .reg .b32 %x, %y, %z, %w, %sum, %least, %most, %wrong;
  .reg .b64 %job, %answer, %start, %end, %word, %at, %next, %wide;
  mov.u32 %block, %ctaid.x;
  mov.u32 %thread, %tid.x;

  // The last job whose first block is at or before this one.
  mov.u32 %low, 0;
  ld.param.u32 %high, [count];
search:
  add.u32 %middle, %low, %high;
  shr.u32 %middle, %middle, 1;
  mov.u64 %job, jobs;
  mad.wide.u32 %job, %middle, 16, %job;
  ld.param.u16 %first, [%job+12];
  setp.eq.u32 %is, %middle, %low;
  @%is bra found;
  setp.le.u32 %is, %first, %block;
  selp.u32 %low, %middle, %low, %is;
  selp.u32 %high, %high, %middle, %is;
  bra search;
found:
  sub.u32 %block, %block, %first;
  ld.param.u64 %start, [%job];
  ld.param.u32 %length, [%job+8];
  ld.param.u16 %operation, [%job+14];
  ld.param.u64 %answer, [answers];
  mad.wide.u32 %answer, %low, 64, %answer;
  cvt.u64.u32 %wide, %length;
  add.u64 %end, %start, %wide;
  and.b64 %word, %start, -16;
  mad.wide.u32 %word, %block, 16384, %word;
  mad.wide.u32 %word, %thread, 16, %word;
  mov.u32 %step, 0;
  mov.u32 %sum, 0;
  mov.u32 %least, -1;
  mov.u32 %most, 0;
  mov.u32 %wrong, 0;

each_word:
  setp.ge.u64 %is, %word, %end;
  @%is bra words_done;
  setp.eq.u32 %is, %operation, 0;
  setp.ge.and.u64 %is, %word, %start, %is;
  @!%is bra look;
  mov.u32 %x, 0xcbcbcbcb;
  st.global.v4.u32 [%word], {%x, %x, %x, %x};
  bra next_word;
look:
  ld.global.cg.v4.u32 {%x, %y, %z, %w}, [%word];
  setp.ne.u32 %is, %operation, 2;
  @%is bra compare;
  mad.lo.u32 %sum, %sum, 0x01000193, %x;
  mad.lo.u32 %sum, %sum, 0x01000193, %y;
  mad.lo.u32 %sum, %sum, 0x01000193, %z;
  mad.lo.u32 %sum, %sum, 0x01000193, %w;
  bra next_word;
compare:
  setp.eq.u32 %is, %x, 0xcbcbcbcb;
  setp.eq.and.u32 %is, %y, 0xcbcbcbcb, %is;
  setp.eq.and.u32 %is, %z, 0xcbcbcbcb, %is;
  setp.eq.and.u32 %is, %w, 0xcbcbcbcb, %is;
  @%is bra next_word;
  max.u64 %at, %word, %start;
  add.u64 %next, %word, 16;
each_byte:
  ld.global.cg.u8 %byte, [%at];
  setp.eq.u32 %is, %byte, 0xcb;
  @%is bra next_byte;
  st.global.u8 [%at], 0xcb;
  sub.u64 %wide, %at, %start;
  cvt.u32.u64 %offset, %wide;
  min.u32 %least, %least, %offset;
  max.u32 %most, %most, %offset;
  add.u32 %wrong, %wrong, 1;
next_byte:
  add.u64 %at, %at, 1;
  setp.lt.u64 %is, %at, %next;
  @%is bra each_byte;
next_word:
  add.u64 %word, %word, 4096;
  add.u32 %step, %step, 1;
  setp.lt.u32 %is, %step, 4;
  @%is bra each_word;

words_done:
  setp.eq.u32 %is, %operation, 2;
  @%is bra add_up;
  setp.eq.u32 %is, %operation, 1;
  setp.ne.and.u32 %is, %wrong, 0, %is;
  @%is red.global.min.u32 [%answer], %least;
  @%is red.global.max.u32 [%answer+4], %most;
  @%is red.global.add.u32 [%answer+8], %wrong;
  ret;
add_up:
  setp.eq.u32 %leads, %thread, 0;
  @%leads st.shared.u32 [total], 0;
  bar.sync 0;
  mad.lo.u32 %x, %thread, 0x3c6ef372, 1;
  mul.lo.u32 %sum, %sum, %x;
  red.shared.add.u32 [total], %sum;
  bar.sync 0;
  ld.shared.u32 %sum, [total];
  mad.wide.u32 %answer, %block, 4, %answer;
  @%leads st.global.u32 [%answer], %sum;
  ret;
}
)";

}  // namespace

bool Checker::load() {
  CUmodule module = nullptr;
  return ask(real.cuModuleLoadData, &module, kSweepKernel) == CUDA_SUCCESS &&
         ask(real.cuModuleGetFunction, &kernel_, module, "rollcage_sweep") == CUDA_SUCCESS && add_spare();
}

bool Checker::add_spare() {
  constexpr size_t kRuns = 128;
  void* memory = nullptr;
  if (ask(real.cuMemAllocHost_v2, &memory, kRuns * kMostJobs * sizeof(Answer)) != CUDA_SUCCESS) return false;
  for (size_t run = 0; run < kRuns; ++run)
    spare_.push_back({nullptr, static_cast<Answer*>(memory) + run * kMostJobs});
  return true;
}

std::optional<Checker::Run> Checker::launch(std::span<const Job> jobs, CUstream stream) {
  if (spare_.empty() && !add_spare()) return std::nullopt;
  Run& run = spare_.back();
  if (!run.done && ask(real.cuEventCreate, &run.done, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
    return std::nullopt;
  std::array<Job, kMostJobs> list{};
  uint32_t count = 0;
  unsigned blocks = 0;
  for (const Job& job : jobs) {
    run.answers[count] = {UINT32_MAX};
    list[count] = job;
    list[count++].first_block = blocks;
    blocks += (job.address % 16 + job.length + kBlockBytes - 1) / kBlockBytes;
  }
  void* arguments[] = {&run.answers, &count, list.data()};
  if (real.cuLaunchKernel(kernel_, blocks, 1, 1, kThreads, 1, 1, 0, stream, arguments, nullptr) !=
          CUDA_SUCCESS ||
      real.cuEventRecord(run.done, stream) != CUDA_SUCCESS)
    return std::nullopt;
  const Run launched = run;
  spare_.pop_back();
  return launched;
}

}  // namespace rollcage::fence
