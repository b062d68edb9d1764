#pragma once

#include <cstdint>
#include <optional>
#include <vector>

// What the driver and NVML say of a device's memory.
namespace rollcage::cuda {

struct DeviceMemory {
  struct Process {
    unsigned pid;
    uint64_t bytes;
  };

  uint64_t total = 0;
  uint64_t free = 0;
  // Of the current context: each thread's local memory, and how many threads the device can hold.
  uint64_t stack_bytes = 0;
  uint64_t resident_threads = 0;
  // All that this process holds. Nothing if NVML is missing, or knows the process by another id.
  std::optional<uint64_t> own;
  std::vector<Process> others;  // the largest first
};

// The device need have no context. Unless `may_ask_driver`, only NVML is asked.
DeviceMemory memory_of_device(int device, bool may_ask_driver);

// What the pool has taken from the device and not given out.
uint64_t idle_in_pool(uint64_t pool);

}  // namespace rollcage::cuda
