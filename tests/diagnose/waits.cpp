// Programs that wait, for test_watchdog.py. Each long wait lasts three seconds.

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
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
    size_t bytes = 0;
    must(cuDeviceTotalMem(&bytes, 0));
    sleep(3);
  });
  must(launch_store(store, freed_on_device()));
  spin(3);
  return cuCtxSynchronize();  // blocked
}

void dawdle(void* /*data*/) {
  sleep(3);
}

CORRECT(behind_a_host_function, SUCCESS) {
  CUstream stream = new_stream();
  must(cuLaunchHostFunc(stream, dawdle, nullptr));  // queued
  return cuStreamSynchronize(stream);
}

CORRECT(behind_a_host_node, SUCCESS) {
  CUgraph graph =
      captured([](CUstream stream) { must(cuLaunchHostFunc(stream, dawdle, nullptr)); });  // captured
  must(cuGraphLaunch(instantiated(graph), nullptr));
  return cuStreamSynchronize(nullptr);
}

CORRECT(beside_a_host_function, SUCCESS) {
  spin(0);
  must(cuLaunchHostFunc(new_stream(), dawdle, nullptr));
  spin(3);
  return cuStreamSynchronize(nullptr);
}

CORRECT(host_function_that_nothing_waits_for, SUCCESS) {
  must(cuLaunchHostFunc(nullptr, dawdle, nullptr));
  dawdle(nullptr);
  return cuCtxSynchronize();
}

CORRECT(polling, SUCCESS) {
  CUevent event = new_event();
  spin(3);
  must(cuEventRecord(event, nullptr));
  while (cuEventQuery(event) == CUDA_ERROR_NOT_READY && cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY)
    usleep(100);
  return cuCtxSynchronize();
}

CORRECT(polling_after_one_more, SUCCESS) {
  spin(4);
  const std::jthread other([] {
    must(cuCtxSetCurrent(primary_context()));
    usleep(200'000);
    spin(0);
  });
  while (cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY) usleep(100);
  return CUDA_SUCCESS;
}

CORRECT(launch_long_forgotten, SUCCESS) {
  CUevent event = new_event();
  spin(3);
  for (int round = 0; round < 600; ++round) must(cuEventRecord(event, nullptr));
  return cuCtxSynchronize();
}

CORRECT(slow_call_beside_a_host_function, SUCCESS) {
  CUgraph graph = nullptr;
  must(cuGraphCreate(&graph, 0));
  must(cuLaunchHostFunc(new_stream(), dawdle, nullptr));
  expect(mkfifo("slow.dot", 0600) == 0);
  const std::jthread reader([] {
    dawdle(nullptr);
    std::ifstream("slow.dot").ignore(1 << 20);
  });
  return cuGraphDebugDotPrint(graph, "slow.dot", 0);
}

CORRECT(slow_load, SUCCESS) {
  spin(0);
  expect(mkfifo("slow.ptx", 0600) == 0);
  const std::jthread writer([] {
    sleep(3);
    std::ofstream pipe("slow.ptx");
    pipe << kernels_ptx();
  });
  CUmodule module = nullptr;
  return cuModuleLoad(&module, "slow.ptx");
}

CORRECT(replaced_while_waiting, SUCCESS) {
  spin(3);
  std::thread([] {
    must(cuCtxSetCurrent(primary_context()));
    cuCtxSynchronize();
  }).detach();
  usleep(100'000);
  execlp("sleep", "sleep", "3", nullptr);
  return CUDA_ERROR_UNKNOWN;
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
