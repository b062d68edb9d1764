// Programs that die, for test_post_mortem.py.

#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <thread>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

CUresult signalled_during_two_waits(int signal) {
  CUcontext context = nullptr;
  must(cuCtxGetCurrent(&context));
  spin(5);
  std::thread([=] {
    must(cuCtxSetCurrent(context));
    cuStreamSynchronize(nullptr);
  }).detach();
  std::thread([=] {
    usleep(500'000);
    kill(getpid(), signal);
  }).detach();
  return cuCtxSynchronize();
}

CORRECT(killed, SUCCESS) {
  return signalled_during_two_waits(SIGKILL);
}

CORRECT(terminated, SUCCESS) {
  return signalled_during_two_waits(SIGTERM);
}

CORRECT(killed_while_idle, SUCCESS) {
  must(cuMemsetD8(on_device(4), 0, 4));
  usleep(300'000);
  raise(SIGKILL);
  return CUDA_SUCCESS;
}

CORRECT(killed_while_leaving, SUCCESS) {
  const CUdeviceptr block = on_device(4);
  must(cuMemsetD8(block, 0, 4));
  sleep(6);
  must(cuMemFree(block));
  raise(SIGKILL);
  return CUDA_SUCCESS;
}

CORRECT(throws, SUCCESS) {
  on_device(4);
  throw std::runtime_error("nobody catches this");
}

CORRECT(leaves_at_once, SUCCESS) {
  _exit(3);
}

}  // namespace
}  // namespace scenarios
