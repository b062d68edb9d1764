#include <sys/mman.h>

#include "double/double.hpp"

using namespace cuda_double;

namespace {

struct Physical : Owned {
  int references = 1;
};

auto& mapped = *new std::map<CUdeviceptr, CUmemGenericAllocationHandle>;
auto& ended = *new std::vector<Physical*>;

// It takes an ended one's address.
Physical* new_physical() {
  const std::lock_guard lock(mutex);
  if (ended.empty()) return new Physical;
  Physical* spare = ended.back();
  ended.pop_back();
  return new (spare) Physical;
}

}  // namespace

CUresult cuMemRelease(CUmemGenericAllocationHandle memory) {
  auto* physical = reinterpret_cast<Physical*>(memory);
  ENTER(initialized());
  if (--physical->references > 0) return CUDA_SUCCESS;
  ended.push_back(physical);
  return destroy(physical);
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t /*alignment*/, CUdeviceptr /*hint*/,
                             unsigned long long /*flags*/) {
  *address =
      reinterpret_cast<CUdeviceptr>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  return initialized();
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* memory, size_t /*size*/,
                     const CUmemAllocationProp* /*properties*/, unsigned long long /*flags*/) {
  *memory = reinterpret_cast<uint64_t>(new_physical());
  return initialized();
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t /*offset*/, CUmemGenericAllocationHandle memory,
                  unsigned long long /*flags*/) {
  ENTER(initialized());
  crash_unless_alive(reinterpret_cast<Physical*>(memory));
  ++reinterpret_cast<Physical*>(mapped[address] = memory)->references;
  allocations[address] = {{}, Allocation::Kind::device, size, new char[size]()};
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr /*address*/, size_t /*size*/, const CUmemAccessDesc* /*access*/,
                        size_t /*count*/) {
  return initialized();
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  ENTER(initialized());
  for (auto one = mapped.lower_bound(address); one != mapped.end() && one->first < address + size;
       one = mapped.erase(one))
    cuMemRelease(one->second);
  allocations.erase(allocations.lower_bound(address), allocations.lower_bound(address + size));
  return CUDA_SUCCESS;
}
