#pragma once

#include <cuda.h>

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace rollcage::rules {

// All that a rule may ask beyond the tracker. cuda/queries.hpp and clients/cuda_runtime.hpp say what each
// means.
struct Queries {
  template <class Driver>
  static Queries of() {
    return {Driver::version,           Driver::has_shut_down,      Driver::current_context,
            Driver::current_device,    Driver::device_attribute,   Driver::architecture,
            Driver::free_memory,       Driver::is_unknown_address, Driver::is_capturing,
            Driver::kernel_attribute,  Driver::resident_blocks,    Driver::kernel_name,
            Driver::kernel_parameters, Driver::is_in_managed_pool, Driver::is_capture_broken,
            Driver::total_memory};
  }

  std::function<int()> version;
  std::function<bool()> has_shut_down;
  std::function<uint64_t()> current_context;
  std::function<CUdevice()> current_device;
  std::function<uint32_t(CUdevice_attribute, CUdevice)> device_attribute;
  std::function<int(CUdevice)> architecture;
  std::function<uint64_t()> free_memory;
  std::function<bool(uint64_t address)> is_unknown_address;
  std::function<bool(uint64_t stream)> is_capturing;
  std::function<uint64_t(CUfunction_attribute, uint64_t kernel, bool of_library)> kernel_attribute;
  std::function<std::variant<uint64_t, CUresult>(uint64_t kernel, uint64_t threads, uint64_t shared_bytes)>
      resident_blocks;
  std::function<std::string(uint64_t kernel, bool of_library)> kernel_name;
  std::function<std::optional<std::vector<std::pair<uint32_t, uint32_t>>>(uint64_t kernel, bool of_library)>
      kernel_parameters;
  std::function<bool(uint64_t address)> is_in_managed_pool;
  std::function<bool(uint64_t stream)> is_capture_broken;
  std::function<uint64_t()> total_memory;

  // Whether it is among the addresses of --guard-memory, whose arrays the driver does not know one by one.
  std::function<bool(uint64_t address)> is_guarded = [](uint64_t) { return false; };
  // The start of the array whose pages, mapped or not, hold the address; 0 for none.
  std::function<uint64_t(uint64_t address)> guarded_array_near = [](uint64_t) { return 0; };
  bool guards_memory = false;

  // Who made a call. NVIDIA's own code does on purpose some things that would be mistakes in anyone else's.
  std::function<bool(uint64_t return_address)> caller_is_runtime = [](uint64_t) { return false; };
  std::function<bool(uint64_t return_address)> caller_is_nvidia = [](uint64_t) { return false; };
  std::function<bool(uint64_t site)> runtime_is_using_code = [](uint64_t) { return false; };
};

}  // namespace rollcage::rules
