#include "cuda/queries.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "support/text.hpp"

namespace rollcage::cuda {

int Query::version() {
  int version = 0;
  ask(real.cuDriverGetVersion, &version);
  return version;
}

bool Query::has_shut_down() {
  CUcontext context = nullptr;
  return real.cuCtxGetCurrent(&context) == CUDA_ERROR_DEINITIALIZED;
}

CUdevice Query::current_device() {
  CUdevice device = 0;
  ask(real.cuCtxGetDevice, &device);
  return device;
}

uint32_t Query::device_attribute(CUdevice_attribute name, CUdevice device) {
  int value = 0;
  ask(real.cuDeviceGetAttribute, &value, name, device);
  return value;
}

int Query::architecture(CUdevice device) {
  return static_cast<int>(10 * device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) +
                          device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
}

uint64_t Query::free_memory() {
  size_t free = 0;
  size_t total = 0;
  ask(real.cuMemGetInfo_v2, &free, &total);
  return free;
}

uint64_t Query::total_memory() {
  size_t total = 0;
  ask(real.cuDeviceTotalMem_v2, &total, current_device());
  return total;
}

bool Query::is_unknown_address(uint64_t address) {
  // The plural form answers 0 for an unknown address, where the singular would fail and write to the driver's
  // log.
  CUpointer_attribute question = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  return ask(real.cuPointerGetAttributes, 1U, &question, &answer, CUdeviceptr{address}) == CUDA_SUCCESS &&
         type == 0;
}

bool Query::is_in_managed_pool(uint64_t address) {
  CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
  unsigned managed = 0;
  CUmemoryPool pool = nullptr;
  void* answers[] = {&managed, &pool};
  return ask(real.cuPointerGetAttributes, 2U, questions, answers, CUdeviceptr{address}) == CUDA_SUCCESS &&
         managed && pool;
}

CUstreamCaptureStatus Query::capture_status(uint64_t stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return ask(real.cuStreamIsCapturing, reinterpret_cast<CUstream>(stream), &status) == CUDA_SUCCESS
             ? status
             : CU_STREAM_CAPTURE_STATUS_NONE;
}

uint64_t Query::kernel_attribute(CUfunction_attribute name, uint64_t kernel, bool of_library) {
  int value = 0;
  if (of_library) {
    ask(real.cuKernelGetAttribute, &value, name, reinterpret_cast<CUkernel>(kernel), current_device());
  } else {
    ask(real.cuFuncGetAttribute, &value, name, reinterpret_cast<CUfunction>(kernel));
  }
  return value;
}

std::variant<uint64_t, CUresult> Query::resident_blocks(uint64_t kernel, uint64_t threads,
                                                        uint64_t shared_bytes) {
  int blocks = 0;
  const CUresult result = ask(real.cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
                              reinterpret_cast<CUfunction>(kernel), static_cast<int>(threads), shared_bytes);
  if (result != CUDA_SUCCESS) return result;
  return static_cast<uint64_t>(blocks);
}

std::string Query::kernel_name(uint64_t kernel, bool of_library) {
  const char* name = nullptr;
  const CUresult result = of_library ? ask(real.cuKernelGetName, &name, reinterpret_cast<CUkernel>(kernel))
                                     : ask(real.cuFuncGetName, &name, reinterpret_cast<CUfunction>(kernel));
  return result == CUDA_SUCCESS && name ? name : "(unnamed)";
}

std::optional<std::vector<std::pair<uint32_t, uint32_t>>> Query::kernel_parameters(uint64_t kernel,
                                                                                   bool of_library) {
  // The count can be learned only by a call that fails, which would appear as an error in the user's log.
  if (std::getenv("CUDA_LOG_FILE")) return std::nullopt;
  std::vector<std::pair<uint32_t, uint32_t>> parameters;
  for (size_t offset = 0, size = 0;; parameters.emplace_back(offset, size)) {
    const size_t index = parameters.size();
    const CUresult result =
        of_library
            ? ask(real.cuKernelGetParamInfo, reinterpret_cast<CUkernel>(kernel), index, &offset, &size)
            : ask(real.cuFuncGetParamInfo, reinterpret_cast<CUfunction>(kernel), index, &offset, &size);
    if (result == CUDA_ERROR_INVALID_VALUE) return parameters;
    if (result != CUDA_SUCCESS) return std::nullopt;
  }
}

// A line is "[TIME][THREAD][CUDA][E] TEXT", and each failure's last says "Returning CODE ... from NAME".
std::string failure_log(std::string_view call) {
  std::string buffer(25'600, '\0');
  size_t size = buffer.size();
  if (ask(real.cuLogsDumpToMemory, nullptr, buffer.data(), &size, 0U) != CUDA_SUCCESS) return {};
  buffer.resize(std::min(size, buffer.size()));
  const std::string thread = fmt::format("][{}][", pthread_self());
  std::vector<std::string> pending;
  std::vector<std::string> latest;
  for (const std::string_view line : support::split(buffer, '\n')) {
    const size_t start = line.find("] ");
    if (start == std::string_view::npos || line.find(thread) > start) continue;
    const std::string_view text = line.substr(start + 2);
    if (!text.starts_with("Returning ")) {
      pending.emplace_back(support::abbreviated(text, 400));
      continue;
    }
    latest = std::exchange(pending, {});
    if (text.find(call) == std::string_view::npos) latest.clear();
  }
  return support::join(latest, "\n");
}

}  // namespace rollcage::cuda
