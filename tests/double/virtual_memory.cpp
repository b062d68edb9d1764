#include <sys/mman.h>

#include "double/double.hpp"

using namespace cuda_double;

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t /*alignment*/, CUdeviceptr /*hint*/,
                             unsigned long long /*flags*/) {
  *address =
      reinterpret_cast<CUdeviceptr>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  return initialized();
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* memory, size_t /*size*/,
                     const CUmemAllocationProp* /*properties*/, unsigned long long /*flags*/) {
  *memory = 1;
  return initialized();
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t /*offset*/,
                  CUmemGenericAllocationHandle /*memory*/, unsigned long long /*flags*/) {
  ENTER(initialized());
  allocations[address] = {{}, Allocation::Kind::device, size, new char[size]()};
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr /*address*/, size_t /*size*/, const CUmemAccessDesc* /*access*/,
                        size_t /*count*/) {
  return initialized();
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  ENTER(initialized());
  allocations.erase(allocations.lower_bound(address), allocations.lower_bound(address + size));
  return CUDA_SUCCESS;
}
