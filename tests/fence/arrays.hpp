#pragma once

#include "driver/scenarios/scenario.hpp"

// What the programs of this folder share.
namespace scenarios {

// `store(out, value)` or `store_through(table, value)`.
inline CUfunction kernel(const char* name) {
  static const std::string kPtx = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 target, .param .u32 number) {
  .reg .b64 %a; .reg .b32 %v;
  ld.param.u32 %v, [number]; ld.param.u64 %a, [target]; st.global.u32 [%a], %v; ret;
}
.visible .entry store_through(.param .u64 table, .param .u32 number) {
  .reg .b64 %a<3>; .reg .b32 %v;
  ld.param.u32 %v, [number]; ld.param.u64 %a1, [table]; ld.global.u64 %a2, [%a1]; st.global.u32 [%a2], %v; ret;
}
)";
  return function(name, load(kPtx));
}

// Writes four bytes.
inline CUresult store(CUdeviceptr address, unsigned value = 0x01010101, CUstream stream = nullptr,
                      CUfunction with = kernel("store")) {
  void* arguments[] = {&address, &value};
  return launch(with, arguments, stream);
}

// The same through a pointer in memory.
inline CUresult store_unseen(CUdeviceptr address, CUstream stream = nullptr) {
  const CUdeviceptr table = on_device(sizeof address);
  must(cuMemcpyHtoD(table, &address, sizeof address));
  must(cuCtxSynchronize());
  return store(table, 0x01010101, stream, kernel("store_through"));
}

inline CUdeviceptr in_order(size_t size, CUstream stream = nullptr) {
  CUdeviceptr address = 0;
  must(cuMemAllocAsync(&address, size, stream));
  return address;
}

inline unsigned load_word(CUdeviceptr address) {
  unsigned value = 0;
  must(cuMemcpyDtoH(&value, address, sizeof value));
  return value;
}

inline size_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  must(cuMemGetInfo(&free, &total));
  return free;
}

}  // namespace scenarios
