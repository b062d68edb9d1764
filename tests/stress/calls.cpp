// Correct programs that lean on the guard, for test_calls.py. STRESS_SCALE multiplies their length.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

#include "driver/scenarios/scenario.hpp"
#include "support/process.hpp"

namespace scenarios {
namespace {

long scaled(long count) {
  const char* scale = std::getenv("STRESS_SCALE");
  return count * (scale ? std::atol(scale) : 1);
}

template <class Work>
std::vector<std::jthread> on_threads(unsigned count, Work work) {
  CUcontext context = nullptr;
  must(cuCtxGetCurrent(&context));
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned index = 0; index < count; ++index) {
    threads.emplace_back([=] {
      must(cuCtxSetCurrent(context));
      work(index);
    });
  }
  return threads;
}

// Makes a random mix of objects, has a kernel store a number through them, and ends them all.
void one_round(std::mt19937& random, CUfunction shared_kernel) {
  CUmodule module = random() % 16 == 0 ? load() : nullptr;
  CUstream stream = new_stream();
  CUevent event = new_event();
  const bool pooled = random() % 4 != 0;
  const size_t size = kPage << 2 * (random() % 3);  // the largest is kept in the recording too
  CUdeviceptr block = 0;
  must(pooled ? cuMemAllocAsync(&block, size, stream) : cuMemAlloc(&block, size));
  unsigned pageable = 0;
  auto* result = random() % 8 == 0 ? reinterpret_cast<unsigned*>(pinned(kPage)) : &pageable;

  unsigned number = random();
  void* arguments[] = {&block, &number};
  must(launch(module ? function("store", module) : shared_kernel, arguments, stream));
  must(cuMemcpyDtoHAsync(result, block, sizeof number, stream));
  must(cuEventRecord(event, stream));
  must(cuEventSynchronize(event));
  expect(*result == number);

  if (result != &pageable) must(cuMemFreeHost(result));
  must(pooled ? cuMemFreeAsync(block, stream) : cuMemFree(block));
  must(cuEventDestroy(event));
  must(cuStreamDestroy(stream));
  if (module) must(cuModuleUnload(module));
}

CORRECT(threads, SUCCESS) {
  on_threads(32, [kernel = function()](unsigned index) {
    std::mt19937 random(index);
    for (long round = scaled(200); round > 0; --round) one_round(random, kernel);
  });
  return CUDA_SUCCESS;
}

CORRECT(threads_make_one_mistake, SUCCESS) {
  on_threads(32, [](unsigned) {
    for (int round = 0; round < 500; ++round)
      expect(cuStreamQuery(reinterpret_cast<CUstream>(0x1230)) == CUDA_ERROR_INVALID_HANDLE);
  });
  return CUDA_SUCCESS;
}

// Threads come and go, so that forks also meet the making of their state. The child's one call is a mistake.
CORRECT(fork_during_calls, SUCCESS) {
  std::atomic<bool> done = false;
  CUstream stream = new_stream();
  const auto others = on_threads(4, [&done](unsigned index) {
    std::mt19937 random(index);
    CUfunction kernel = function();
    while (!done) on_threads(1, [&](unsigned) { one_round(random, kernel); });
  });
  bool all_ended = true;
  for (long forks = scaled(20); forks > 0 && all_ended; --forks) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(cuStreamQuery(stream) == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    all_ended = status == 0;
  }
  done = true;
  return all_ended ? CUDA_SUCCESS : CUDA_ERROR_TIMEOUT;
}

// Prints the calls made, and the resident KiB after a fifth of them and at the end.
CORRECT(many_calls, SUCCESS) {
  constexpr size_t kResidentPagesField = 24;
  constexpr int kLaunches = 10;
  CUfunction kernel = function();
  const long rounds = scaled(200'000);
  for (long round = 1; round <= rounds; ++round) {
    CUdeviceptr pooled = 0;
    CUstream stream = new_stream();
    const CUdeviceptr block = on_device(4);
    must(cuMemAllocAsync(&pooled, kPage, stream));
    for (int count = 0; count < kLaunches; ++count)
      must(launch_store(kernel, count % 2 ? pooled : block, stream));
    must(cuMemcpyHtoDAsync(block, &round, 4, stream));
    must(cuMemFreeAsync(pooled, stream));
    must(cuStreamSynchronize(stream));
    must(cuStreamQuery(stream));
    must(cuStreamQuery(stream));
    must(cuMemFree(block));
    must(cuStreamDestroy(stream));
    if (round != rounds / 5 && round != rounds) continue;
    std::printf("%ld %ld\n", round * (kLaunches + 10),
                4 * std::stol(rollcage::support::process_status_field(0, kResidentPagesField)));
  }
  return CUDA_SUCCESS;
}

}  // namespace
}  // namespace scenarios
