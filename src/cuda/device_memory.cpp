#include "cuda/device_memory.hpp"

#include <unistd.h>

#include <algorithm>

#include "cuda/queries.hpp"
#include "support/guest.hpp"
#include "support/symbol.hpp"

namespace rollcage::cuda {
namespace {

// The little that we use of nvml.h. Each function returns 0 for success.
struct Nvml {
  struct Memory {
    unsigned long long total, free, used;
  };
  struct Process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
  };

  Nvml() {
    int (*start)() = nullptr;
    void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) dlerror();
    works = library && support::find_symbol(start, "nvmlInit_v2", library) &&
            support::find_symbol(find_device, "nvmlDeviceGetHandleByPciBusId_v2", library) &&
            support::find_symbol(memory, "nvmlDeviceGetMemoryInfo", library) &&
            support::find_symbol(processes, "nvmlDeviceGetComputeRunningProcesses_v3", library) &&
            start() == 0;
  }

  int (*find_device)(const char* bus, void** device) = nullptr;
  int (*memory)(void* device, Memory*) = nullptr;
  int (*processes)(void* device, unsigned* count, Process*) = nullptr;
  bool works;
};

void ask_nvml(int device, DeviceMemory& memory) {
  const Nvml& nvml = support::forever<Nvml>();
  char bus[32] = {};
  void* handle = nullptr;
  if (!nvml.works ||
      ask(real.cuDeviceGetPCIBusId, bus, static_cast<int>(sizeof bus), device) != CUDA_SUCCESS ||
      nvml.find_device(bus, &handle) != 0)
    return;
  if (Nvml::Memory whole{}; memory.total == 0 && nvml.memory(handle, &whole) == 0) {
    memory.total = whole.total;
    memory.free = whole.free;
  }
  std::vector<Nvml::Process> processes(1024);
  unsigned count = processes.size();
  if (nvml.processes(handle, &count, processes.data()) != 0) return;
  processes.resize(count);
  std::ranges::sort(processes, std::greater(), &Nvml::Process::bytes);
  for (const Nvml::Process& process : processes) {
    if (process.bytes > memory.total) continue;  // it is not known
    if (process.pid == static_cast<unsigned>(getpid())) {
      memory.own = process.bytes;
    } else {
      memory.others.push_back({process.pid, process.bytes});
    }
  }
}

}  // namespace

DeviceMemory memory_of_device(int device, bool may_ask_driver) {
  DeviceMemory memory;
  if (may_ask_driver && Query::current_context() != 0 && Query::current_device() == device) {
    ask(real.cuMemGetInfo_v2, &memory.free, &memory.total);
    ask(real.cuCtxGetLimit, &memory.stack_bytes, CU_LIMIT_STACK_SIZE);
    memory.resident_threads =
        uint64_t{Query::device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device)} *
        Query::device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device);
  }
  ask_nvml(device, memory);
  return memory;
}

uint64_t idle_in_pool(uint64_t pool) {
  const auto attribute = [&](CUmemPool_attribute name) {
    cuuint64_t bytes = 0;
    ask(real.cuMemPoolGetAttribute, reinterpret_cast<CUmemoryPool>(pool), name, &bytes);
    return bytes;
  };
  const uint64_t reserved = attribute(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
  return reserved - std::min(reserved, attribute(CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
}

}  // namespace rollcage::cuda
