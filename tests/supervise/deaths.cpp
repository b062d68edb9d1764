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

void crash_soon(void* /*data*/) {
  usleep(300'000);
  raise(SIGSEGV);
}

CORRECT(host_function_crashes, SUCCESS) {
  must(cuLaunchHostFunc(nullptr, crash_soon, nullptr));  // queued
  return cuStreamSynchronize(nullptr);
}

CORRECT(host_node_crashes, SUCCESS) {
  CUgraph graph =
      captured([](CUstream stream) { must(cuLaunchHostFunc(stream, crash_soon, nullptr)); });  // captured
  must(cuGraphLaunch(instantiated(graph), nullptr));
  return cuStreamSynchronize(nullptr);
}

CORRECT(host_function_crashes_during_exit, SUCCESS) {
  must(cuLaunchHostFunc(nullptr, crash_soon, nullptr));  // left running
  std::atexit([] { sleep(5); });
  return CUDA_SUCCESS;
}

CORRECT(other_thread_crashes_after_a_host_function, SUCCESS) {
  must(cuLaunchHostFunc(
      nullptr, [](void*) {}, nullptr));
  spin(5);
  std::thread(crash_soon, nullptr).detach();
  return cuStreamSynchronize(nullptr);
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
