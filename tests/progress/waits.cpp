// Programs that wait, for test_watchdog.py. Each long wait lasts three seconds.

#include <unistd.h>

#include <csignal>
#include <thread>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

CORRECT(blocked, SUCCESS) {
  CUstream stream = new_stream();
  CUfunction store = function();
  CUfunction big_frame = function("big_frame", load(kernels_ptx(2048)));
  const CUdeviceptr out = on_device(4);
  spin(0);
  must(launch_store(big_frame, out));
  must(launch_store(store, out, stream));  // finished
  must(cuStreamSynchronize(stream));
  const std::jthread other([] {
    CUdevice device = 0;
    must(cuDeviceGet(&device, 0));
    sleep(3);
  });
  must(launch_store(store, freed_on_device()));
  spin(3);
  return cuCtxSynchronize();  // blocked
}

CORRECT(polling, SUCCESS) {
  CUevent event = new_event();
  spin(3);
  must(cuEventRecord(event, nullptr));
  while (cuEventQuery(event) == CUDA_ERROR_NOT_READY && cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY)
    usleep(100);
  return cuCtxSynchronize();
}

CORRECT(short_waits, SUCCESS) {
  for (int round = 0; round < 60; ++round) {
    spin(0.05);
    while (round % 2 && cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY) usleep(100);
    must(cuStreamSynchronize(nullptr));
  }
  return CUDA_SUCCESS;
}

CORRECT(idle, SUCCESS) {
  spin(0.3);
  cuStreamQuery(nullptr);
  cuStreamQuery(nullptr);
  sleep(3);
  return cuCtxSynchronize();
}

CORRECT(stopped, SUCCESS) {
  spin(0.3);
  if (const pid_t parent = getpid(); fork() == 0) {
    usleep(50'000);
    kill(parent, SIGSTOP);
    sleep(3);
    _exit(kill(parent, SIGCONT));
  }
  return cuCtxSynchronize();
}

}  // namespace
}  // namespace scenarios
