#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

// The first process exports a block, and runs the scenario again in a second, which gets the handle.
CUipcMemHandle exported(const char* scenario = __builtin_FUNCTION()) {
  CUipcMemHandle handle{};
  if (std::getenv("SCENARIO_IMPORTS")) {
    expect(read(STDIN_FILENO, &handle, sizeof handle) == sizeof handle);
    return handle;
  }
  must(cuIpcGetMemHandle(&handle, on_device(2 * kMiB)));
  setenv("SCENARIO_IMPORTS", "1", 1);
  FILE* importer = popen(("/proc/" + std::to_string(getpid()) + "/exe " + scenario).c_str(), "w");
  expect(std::fwrite(&handle, sizeof handle, 1, importer) == 1);
  std::exit(pclose(importer) != 0);
}

CUdeviceptr imported(const CUipcMemHandle& handle) {
  CUdeviceptr block = 0;
  must(cuIpcOpenMemHandle(&block, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  return block;
}

GPU_MISTAKE(copy_from_closed_import, "device-memory-freed", ERROR_INVALID_VALUE, "by cuIpcCloseMemHandle") {
  const CUdeviceptr block = imported(exported());
  char* buffer = on_host(kPage);
  must(cuIpcCloseMemHandle(block));
  return cuMemcpyDtoH(buffer, block, kPage);
}

GPU_MISTAKE(set_past_import_end, "device-range-invalid", ERROR_INVALID_VALUE, "16 bytes past the end") {
  return cuMemsetD8(imported(exported()), 0, 2 * kMiB + 16);
}

GPU_CORRECT(import_opened_twice_and_closed_once, SUCCESS) {
  const CUipcMemHandle handle = exported();
  must(cuIpcCloseMemHandle(imported(handle)));
  const CUdeviceptr block = imported(handle);
  must(cuIpcCloseMemHandle(imported(handle)));
  must(launch_store(function(), block));
  return cuMemcpy(address_of(on_host(2 * kMiB)), block, 2 * kMiB);
}

}  // namespace
}  // namespace scenarios
