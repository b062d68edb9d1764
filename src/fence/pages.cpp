#include "fence/pages.hpp"

#include "cuda/queries.hpp"
#include "fence/slot.hpp"

namespace rollcage::fence {

std::optional<CUmemAllocationProp> pages_of(int device) {
  const auto has = [&](CUdevice_attribute name) { return cuda::Query::device_attribute(name, device) != 0; };
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, {device}}};
  if (has(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  properties.allocFlags.gpuDirectRDMACapable =
      has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
  size_t unit = 0;
  if (cuda::ask(cuda::real.cuMemGetAllocationGranularity, &unit, &properties,
                CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS ||
      kPage % unit != 0)
    return std::nullopt;
  return properties;
}

bool can_reach(int from, int to) {
  int can = from == to;
  if (!can) cuda::ask(cuda::real.cuDeviceCanAccessPeer, &can, from, to);
  return can != 0;
}

CUresult grant_pages(uint64_t start, uint64_t bytes, std::span<const int> devices) {
  std::vector<CUmemAccessDesc> grants;
  for (const int device : devices)
    grants.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, {device}}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  return cuda::real.cuMemSetAccess(start, bytes, grants.data(), grants.size());
}

CUresult map_pages(uint64_t start, uint64_t bytes, uint64_t physical, std::span<const int> devices) {
  if (const CUresult failure = cuda::real.cuMemMap(start, bytes, 0, physical, 0)) return failure;
  const CUresult result = grant_pages(start, bytes, devices);
  if (result != CUDA_SUCCESS) cuda::real.cuMemUnmap(start, bytes);
  return result;
}

}  // namespace rollcage::fence
