#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

// Each step makes Rollcage open a file of its own, the first time that it is taken.
CUresult load_copy_and_launch() {
  CUcontext context = nullptr;
  must(cuDevicePrimaryCtxRetain(&context, 0));
  must(cuCtxSetCurrent(context));
  const CUdeviceptr block = on_device(kPage);
  must(cuMemcpyHtoD(block, on_host(kPage), kPage));
  return launch_store(function(), block);
}

// Not for a GPU, whose driver has cancellation points of its own.
SCENARIO(calls_with_a_cancellation_pending, "", CUDA_SUCCESS, "", kDoubleOnly) {
  CUresult result = CUDA_ERROR_UNKNOWN;
  std::thread([&] {
    pthread_cancel(pthread_self());
    result = load_copy_and_launch();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  return result;
}

CORRECT(calls_after_the_first_thread_has_exited, SUCCESS) {
  std::thread([first = pthread_self()] {
    pthread_join(first, nullptr);
    std::printf("RESULT %d \n", load_copy_and_launch());
    std::fflush(stdout);
    _exit(0);
  }).detach();
  syscall(SYS_exit, 0);  // pthread_exit, without the unwinding that a static libgcc cannot do
  std::abort();
}

}  // namespace
}  // namespace scenarios
