// Programs that run out of the GPU's memory, with and without --guard-memory.

#include <unistd.h>

#include <cstdlib>

#include "fence/arrays.hpp"

namespace scenarios {
namespace {

CUresult ask_for_too_much() {
  CUdeviceptr address = 0;
  return cuMemAlloc(&address, size_t{1} << 40);  // ASKS
}

void leak() {
  CUdeviceptr address = 0;
  for (int round = 0; round < 4; ++round) {
    must(cuMemAlloc(&address, 64 * kMiB));  // LEAKS
    must(cuMemFree(on_device(kMiB)));       // FREES
    usleep(20'000);
  }
  must(cuMemAlloc(&address, 8 * kMiB));  // KEEPS
}

CORRECT(exits, SUCCESS) {
  leak();
  ask_for_too_much();
  std::exit(3);
}

CORRECT(aborts, SUCCESS) {
  leak();
  ask_for_too_much();
  std::abort();
}

CORRECT(puts_up_with_it, ERROR_OUT_OF_MEMORY) {
  return ask_for_too_much();
}

CORRECT(retries_and_fails_otherwise, SUCCESS) {
  ask_for_too_much();
  on_device(kMiB);
  std::exit(3);
}

CORRECT(works_on_and_fails_otherwise, SUCCESS) {
  ask_for_too_much();
  usleep(1'200'000);
  spin(0);
  std::exit(3);
}

// The frames are 60 KiB and 2 KiB, of which a GPU holds over 200,000.
CUresult launch_with_frame(size_t bytes) {
  CUfunction function = ::scenarios::function("big_frame", load(kernels_ptx(bytes)));
  const CUdeviceptr out = on_device(4);
  for (int again = 0; again < 3; ++again) must(store(out, 0, nullptr, function));  // RESERVES
  return cuCtxSynchronize();
}

CORRECT(large_frame, SUCCESS) {
  return launch_with_frame(60 << 10);
}

CORRECT(small_frame, SUCCESS) {
  return launch_with_frame(2 << 10);
}

CORRECT(large_frame_then_exits, SUCCESS) {
  must(launch_with_frame(60 << 10));
  ask_for_too_much();
  std::exit(3);
}

}  // namespace
}  // namespace scenarios
