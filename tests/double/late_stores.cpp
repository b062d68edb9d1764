// The kernel `store_late`, which alone keeps its own stream busy and no other.

#include "double/double.hpp"

namespace cuda_double {
namespace {

struct LateStore {
  std::chrono::steady_clock::time_point due;
  CUcontext context;
  uint64_t address;
};
auto& late_stores = *new std::vector<LateStore>;

}  // namespace

void store_late(CUstream stream, const std::vector<uint64_t>& arguments) {
  stream->late_until = std::chrono::steady_clock::now() + std::chrono::nanoseconds(arguments[1]);
  late_stores.push_back({stream->late_until, context_stack.back(), arguments[0]});
}

bool run_late_stores() {
  std::erase_if(late_stores, [](const LateStore& late) {
    if (std::chrono::steady_clock::now() < late.due) return false;
    CUfunc_st store{};
    store.name = "store";
    run(store, {late.address, 0x01010101});
    return true;
  });
  return std::ranges::count(late_stores, context_stack.back(), &LateStore::context) == 0;
}

}  // namespace cuda_double
