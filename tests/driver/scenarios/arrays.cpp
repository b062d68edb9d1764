// Arrays, textures, tensor maps, physical allocations, and the pointers that calls are given.

#include <thread>
#include <vector>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

constexpr uint64_t kWild = 0x3f80'0000'3f80;

CUresult describe(CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  return cuArray3DGetDescriptor(&shape, array);
}

struct Mipmap {
  Mipmap() {
    const CUDA_ARRAY3D_DESCRIPTOR shape{64, 64, 0, CU_AD_FORMAT_FLOAT, 1};
    must(cuMipmappedArrayCreate(&whole, &shape, 2));
    must(cuMipmappedArrayGetLevel(&level, whole, 0));
  }

  CUmipmappedArray whole = nullptr;
  CUarray level = nullptr;
};

CUresult make_texture(CUtexObject& texture, CUarray array = new_array()) {
  const CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {.array = {array}}};
  const CUDA_TEXTURE_DESC sampling{};
  return cuTexObjectCreate(&texture, &resource, &sampling, nullptr);
}

MISTAKE(array_destroyed_twice, "array-destroyed", ERROR_INVALID_HANDLE, "by cuArrayDestroy") {
  CUarray array = new_array();
  must(cuArrayDestroy(array));
  return cuArrayDestroy(array);
}

MISTAKE(array_was_never_set, "handle-invalid", ERROR_INVALID_HANDLE,
        "an array that the driver never issued") {
  return cuArrayDestroy(reinterpret_cast<CUarray>(kWild));
}

MISTAKE(array_outlives_its_context, "array-destroyed", ERROR_CONTEXT_IS_DESTROYED, "by cuCtxDestroy") {
  CUcontext context = new_context();
  CUarray array = new_array();
  must(cuCtxDestroy(context));
  return describe(array);
}

MISTAKE(copy_to_a_destroyed_array, "array-destroyed", ERROR_INVALID_HANDLE, "cuMemcpy3D") {
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = on_device(64),
                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                           .dstArray = new_array(),
                           .WidthInBytes = 64,
                           .Height = 1,
                           .Depth = 1};
  must(cuMemcpy3D(&copy));
  must(cuArrayDestroy(copy.dstArray));
  return cuMemcpy3D(&copy);
}

MISTAKE(level_outlives_its_array, "array-destroyed", ERROR_CONTEXT_IS_DESTROYED,
        "by cuMipmappedArrayDestroy") {
  const Mipmap mipmap;
  must(cuMipmappedArrayDestroy(mipmap.whole));
  return describe(mipmap.level);
}

CORRECT(destroying_a_level_does_nothing, SUCCESS) {
  const Mipmap mipmap;
  must(cuArrayDestroy(mipmap.level));
  return describe(mipmap.level);
}

MISTAKE(texture_of_a_destroyed_array, "array-destroyed", ERROR_INVALID_HANDLE, "cuTexObjectCreate") {
  CUarray array = new_array();
  CUtexObject texture = 0;
  must(cuArrayDestroy(array));
  return make_texture(texture, array);
}

MISTAKE(texture_destroyed_twice, "handle-destroyed", SUCCESS, "warning[handle-destroyed]") {
  CUtexObject texture = 0;
  must(make_texture(texture));
  must(cuTexObjectDestroy(texture));
  return cuTexObjectDestroy(texture);
}

MISTAKE(destroyed_texture_is_asked_about, "handle-destroyed", ERROR_INVALID_VALUE, "the driver returned") {
  CUtexObject texture = 0;
  CUDA_RESOURCE_DESC resource{};
  must(make_texture(texture));
  must(cuTexObjectDestroy(texture));
  return cuTexObjectGetResourceDesc(&resource, texture);
}

CORRECT(textures_of_two_contexts_have_one_number, SUCCESS) {
  CUtexObject first = 0;
  CUtexObject second = 0;
  must(make_texture(first));
  CUcontext context = new_context();
  must(make_texture(second));
  expect(first == second);
  must(cuTexObjectDestroy(second));
  must(cuCtxPopCurrent(&context));
  return cuTexObjectDestroy(first);
}

CUresult map_after_release(bool still_mapped) {
  const CUdeviceptr base = mapped_on_device();
  const CUmemGenericAllocationHandle memory = new_physical_memory();
  must(cuMemUnmap(base, 4 * kMiB));
  map_at(base, memory);
  must(cuMemRelease(memory));
  if (!still_mapped) must(cuMemUnmap(base, 2 * kMiB));
  return cuMemMap(base + 2 * kMiB, 2 * kMiB, 0, memory, 0);
}

MISTAKE(physical_memory_is_mapped_after_its_end, "handle-destroyed", ERROR_INVALID_VALUE, "by cuMemUnmap") {
  return map_after_release(false);
}

CORRECT(physical_memory_lasts_while_it_is_mapped, SUCCESS) {
  return map_after_release(true);
}

DOUBLE_CORRECT(threads_take_each_others_physical_handles, SUCCESS) {
  std::vector<std::jthread> threads;
  while (threads.size() < 4) {
    threads.emplace_back([base = mapped_on_device() + 4 * kMiB] {
      for (int round = 0; round < 20'000; ++round) {
        const CUmemGenericAllocationHandle memory = new_physical_memory();
        must(cuMemMap(base, kPage, 0, memory, 0));
        must(cuMemUnmap(base, kPage));
        must(cuMemRelease(memory));
      }
    });
  }
  return CUDA_SUCCESS;
}

CUtensorMap tensor_map(CUdeviceptr address, cuuint64_t rows = 4) {
  const cuuint64_t lengths[] = {64, rows};
  const cuuint64_t stride = 64;
  const cuuint32_t box[] = {16, 1};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map{};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, reinterpret_cast<void*>(address), lengths,
                         &stride, box, steps, {}, {}, {}, {});
  return map;
}

CUresult launch_with_map(bool freed) {
  CUfunction kernel =
      function("load_tile", load(".version 8.0\n.target sm_75\n.address_size 64\n"
                                 ".visible .entry load_tile(.param .align 16 .b8 map[128]) { ret; }"));
  const CUdeviceptr tensor = on_device(kPage);
  CUtensorMap map = tensor_map(tensor);
  void* arguments[] = {&map};
  must(launch(kernel, arguments));
  must(cuMemFree(freed ? tensor : on_device(kPage)));
  return launch(kernel, arguments);
}

MISTAKE(tensor_map_outlives_its_memory, "argument-freed", SUCCESS, "is a tensor map of freed memory") {
  return launch_with_map(true);
}

CORRECT(tensor_map_of_live_memory, SUCCESS) {
  tensor_map(0);
  return launch_with_map(false);
}

MISTAKE(tensor_map_is_made_of_freed_memory, "argument-freed", SUCCESS,
        "cuTensorMapEncodeTiled was given freed") {
  tensor_map(freed_on_device());
  return CUDA_SUCCESS;
}

SCENARIO(tensor_map_is_larger_than_its_block, "device-range-invalid", CUDA_SUCCESS, "past the end", kStrict) {
  tensor_map(on_device(kPage), 64);
  tensor_map(on_device(kPage), 65);
  return CUDA_SUCCESS;
}

GPU_MISTAKE(descriptor_of_a_managed_pools_block, "driver-defect", ERROR_INVALID_VALUE, "a managed pool") {
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemoryPool pool = nullptr;
  CUdeviceptr block = 0;
  int descriptor = -1;
  must(cuMemPoolCreate(&pool, &properties));
  must(cuMemAllocFromPoolAsync(&block, 2 * kMiB, pool, nullptr));
  must(cuCtxSynchronize());
  return cuMemGetHandleForAddressRange(&descriptor, block, 2 * kMiB, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
}

GPU_CORRECT(descriptor_of_managed_memory_is_tried, ERROR_INVALID_VALUE) {
  CUdeviceptr block = 0;
  int descriptor = -1;
  must(cuMemAllocManaged(&block, 2 * kMiB, CU_MEM_ATTACH_GLOBAL));
  return cuMemGetHandleForAddressRange(&descriptor, block, 2 * kMiB, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
}

MISTAKE(result_pointer_was_never_set, "host-range-invalid", ERROR_INVALID_VALUE,
        "cannot write its result to dptr") {
  return cuMemAllocAsync(reinterpret_cast<CUdeviceptr*>(kWild), 64, nullptr);
}

MISTAKE(result_pointer_is_read_only, "host-range-invalid", ERROR_INVALID_VALUE,
        "cannot write its result to pctx") {
  return cuCtxGetCurrent(reinterpret_cast<CUcontext*>(on_host(kPage, PROT_READ)));
}

CUresult load_with_read_only_value(CUjit_option option) {
  CUmodule module = nullptr;
  return cuModuleLoadDataEx(&module, kernels_ptx().c_str(), 1, &option,
                            reinterpret_cast<void**>(on_host(kPage, PROT_READ)));
}

GPU_MISTAKE(option_has_no_room_for_its_answer, "host-range-invalid", ERROR_INVALID_IMAGE, "to optionValues") {
  return load_with_read_only_value(CU_JIT_WALL_TIME);
}

CORRECT(option_that_is_only_read_is_constant, SUCCESS) {
  return load_with_read_only_value(CU_JIT_LOG_VERBOSE);
}

// Rust's empty vectors have such an address.
CORRECT(empty_array_is_nowhere_and_a_result_is_in_a_mapping, SUCCESS) {
  CUgraph graph = nullptr;
  must(cuGraphCreate(&graph, 0));
  return cuGraphAddEmptyNode(reinterpret_cast<CUgraphNode*>(on_host(kPage)), graph,
                             reinterpret_cast<CUgraphNode*>(8), 0);
}

}  // namespace
}  // namespace scenarios
