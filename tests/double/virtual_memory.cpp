#include <sys/mman.h>
#include <unistd.h>

#include "double/double.hpp"

using namespace cuda_double;

namespace {

constexpr size_t kPage = 2 << 20;

struct Physical : Owned {
  int references = 1;
  size_t size = 0;
  char* bytes = nullptr;
  int file = -1;  // once it is shared
};

auto& mapped = *new std::map<CUdeviceptr, CUmemGenericAllocationHandle>;
auto& ended = *new std::vector<Physical*>;

// It takes an ended one's address.
CUmemGenericAllocationHandle new_physical(size_t size, int file = -1) {
  if (ended.empty()) ended.push_back(new Physical);
  const int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
  Physical* physical = ended.back();
  ended.pop_back();
  *physical = {
      {}, 1, size, static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0)), file};
  physical_bytes += size;
  return reinterpret_cast<uint64_t>(physical);
}

}  // namespace

CUresult cuMemRelease(CUmemGenericAllocationHandle memory) {
  auto* physical = reinterpret_cast<Physical*>(memory);
  ENTER(initialized());
  if (--physical->references > 0) return CUDA_SUCCESS;
  munmap(physical->bytes, physical->size);
  if (physical->file >= 0) close(physical->file);
  physical_bytes -= physical->size;
  ended.push_back(physical);
  return destroy(physical);
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t /*alignment*/, CUdeviceptr /*hint*/,
                             unsigned long long /*flags*/) {
  const void* start = mmap(nullptr, size + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *address = (reinterpret_cast<CUdeviceptr>(start) + kPage - 1) / kPage * kPage;
  return start == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : initialized();
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  munmap(reinterpret_cast<void*>(address), size);
  return initialized();
}

CUresult cuMemGetAllocationGranularity(size_t* unit, const CUmemAllocationProp* /*properties*/,
                                       CUmemAllocationGranularity_flags /*which*/) {
  *unit = kPage;
  return initialized();
}

CUresult cuMemExportToShareableHandle(void* descriptor, CUmemGenericAllocationHandle memory,
                                      CUmemAllocationHandleType /*type*/, unsigned long long /*flags*/) {
  ENTER(initialized());
  Physical& physical = *reinterpret_cast<Physical*>(memory);
  if (physical.file < 0) {
    physical.file = memfd_create("pages", MFD_CLOEXEC);
    if (write(physical.file, physical.bytes, physical.size) < 0 ||
        mmap(physical.bytes, physical.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical.file,
             0) == MAP_FAILED)
      return CUDA_ERROR_OPERATING_SYSTEM;
  }
  *static_cast<int*>(descriptor) = dup(physical.file);
  return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* memory, void* descriptor,
                                        CUmemAllocationHandleType /*type*/) {
  ENTER(initialized());
  const int file = dup(static_cast<int>(reinterpret_cast<intptr_t>(descriptor)));
  *memory = new_physical(lseek(file, 0, SEEK_END), file);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* memory, size_t size,
                     const CUmemAllocationProp* /*properties*/, unsigned long long /*flags*/) {
  ENTER(initialized());
  if (size > free_memory()) return CUDA_ERROR_OUT_OF_MEMORY;
  *memory = new_physical(size);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t /*offset*/, CUmemGenericAllocationHandle memory,
                  unsigned long long /*flags*/) {
  ENTER(initialized());
  crash_unless_alive(reinterpret_cast<Physical*>(memory));
  ++reinterpret_cast<Physical*>(mapped[address] = memory)->references;
  allocations[address] = {
      {}, Allocation::Kind::device, size, reinterpret_cast<Physical*>(memory)->bytes, true};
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
