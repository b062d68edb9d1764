#pragma once

#include "driver/scenarios/scenario.hpp"

// What the programs of this folder share.
namespace scenarios {

// `store(out, value)`, `store_through(table, value)` or `store_late(out, nanoseconds)`.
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
.visible .entry store_late(.param .u64 target, .param .u64 duration) {
  .reg .b64 %a, %t<4>; .reg .pred %early;
  mov.u64 %t1, %globaltimer; ld.param.u64 %t2, [duration]; add.u64 %t2, %t1, %t2;
look: mov.u64 %t3, %globaltimer; setp.lt.u64 %early, %t3, %t2; @%early bra look;
  ld.param.u64 %a, [target]; st.global.u32 [%a], 0x01010101; ret;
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

// The same after a fifth of a second.
inline CUresult store_late(CUdeviceptr address, CUstream stream) {
  uint64_t nanoseconds = 200'000'000;
  void* arguments[] = {&address, &nanoseconds};
  return launch(kernel("store_late"), arguments, stream);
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
