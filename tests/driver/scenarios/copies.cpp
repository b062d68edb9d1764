#include <unistd.h>

#include <cstring>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

// 64 rows of 1,024 bytes.
CUDA_MEMCPY2D rows_to_host(void* target, size_t pitch) {
  return {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
          .srcDevice = on_device(kMiB),
          .srcPitch = 1024,
          .dstMemoryType = CU_MEMORYTYPE_HOST,
          .dstHost = target,
          .dstPitch = pitch,
          .WidthInBytes = 1024,
          .Height = 64};
}

// Slices of four rows of 1,024 bytes, from a buffer that holds four.
CUresult copy_slices(size_t first, size_t count) {
  const CUDA_MEMCPY3D copy{.srcZ = first,
                           .srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = on_host(4 * kPage),
                           .srcPitch = 1024,
                           .srcHeight = 4,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = on_device(kMiB),
                           .dstPitch = 1024,
                           .dstHeight = 4,
                           .WidthInBytes = 1024,
                           .Height = 4,
                           .Depth = count};
  return cuMemcpy3D(&copy);
}

// The second of two copies goes to a buffer of one page.
CUresult copy_batch(size_t second_size) {
  CUdeviceptr targets[] = {on_device(kPage), address_of(on_host(kPage))};
  CUdeviceptr sources[] = {on_device(kPage), on_device(kMiB)};
  size_t sizes[] = {kPage, second_size};
  CUmemcpyAttributes attributes{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  size_t first = 0;
  must(cuCtxSynchronize());
  const CUresult result =
      cuMemcpyBatchAsync(targets, sources, sizes, 2, &attributes, &first, 1, new_stream());
  must(cuCtxSynchronize());
  return result;
}

// Slices of 4 rows of 1,000 bytes, at a pitch of 1,024, into two pages.
CUresult copy_batch_of_slices(size_t slices) {
  CUDA_MEMCPY3D_BATCH_OP copy{.extent = {1000, 4, slices},
                              .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  copy.src.type = copy.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
  copy.src.op.ptr.ptr = on_device(kMiB);
  copy.dst.op.ptr = {.ptr = address_of(on_host(2 * kPage)), .rowLength = 1024};
  const CUresult result = cuMemcpy3DBatchAsync(1, &copy, 0, new_stream());
  must(cuCtxSynchronize());
  return result;
}

char* registered(size_t size) {
  char* buffer = on_host(size);
  must(cuMemHostRegister(buffer, size, 0));
  return buffer;
}

void replace(char* address, size_t size) {
  expect(mmap(address, size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
         address);
}

MISTAKE(copy_to_protected_host, "host-range-invalid", ERROR_INVALID_VALUE, "its first byte") {
  return cuMemcpyDtoHAsync(on_host(kMiB, PROT_NONE), on_device(kMiB), kMiB, new_stream());
}

MISTAKE(copy_one_byte_past_host_end, "host-range-invalid", ERROR_INVALID_VALUE, "after 4,096 bytes") {
  return cuMemcpyDtoH(on_host(kPage), on_device(kMiB), kPage + 1);
}

MISTAKE(short_copy_from_one_byte_too_far, "host-range-invalid", ERROR_INVALID_VALUE, "after 4,095 bytes") {
  return cuMemcpyHtoD(on_device(kPage), on_host(kPage) + 1, kPage);
}

MISTAKE(short_copy_from_freed_pinned, "pinned-memory-freed", ERROR_INVALID_VALUE, "by cuMemFreeHost") {
  pinned(kPage);
  char* buffer = pinned(kPage);
  must(cuMemFreeHost(buffer));
  return unless_refused(cuMemcpyHtoD(on_device(kPage), buffer, kPage),
                        [&] { return pinned(kPage) == buffer; });
}

CORRECT(copy_up_to_host_end, SUCCESS) {
  const CUdeviceptr block = on_device(kPage);
  char* buffer = on_host(kPage);
  must(cuMemsetD8(block, 5, kPage));
  must(cuMemcpyDtoH(buffer + 1, block, kPage - 1));
  expect(buffer[0] == 0 && buffer[kPage - 1] == 5);
  return cuMemcpyDtoH(buffer + kPage, block, 0);
}

MISTAKE(copy_to_read_only_host, "host-range-invalid", ERROR_INVALID_VALUE, "read-only") {
  return cuMemcpyDtoH(on_host(kMiB, PROT_READ), on_device(kMiB), kMiB);
}

CORRECT(copy_from_read_only_host, SUCCESS) {
  return cuMemcpyHtoD(on_device(kMiB), on_host(kMiB, PROT_READ), kMiB);
}

MISTAKE(copy_across_a_hole, "host-range-invalid", ERROR_INVALID_VALUE, "not mapped") {
  const CUdeviceptr block = on_device(8 * kMiB);
  char* buffer = on_host(8 * kMiB);
  for (int round = 0; round < 5000; ++round) must(cuMemcpyHtoD(block, buffer + 5 * kMiB, 16));
  munmap(buffer + 5 * kMiB, kPage);
  return cuMemcpyHtoD(block, buffer, 8 * kMiB);
}

MISTAKE(copy_past_end_of_file, "host-range-invalid", ERROR_INVALID_VALUE, "after 12,288 bytes") {
  return cuMemcpyHtoD(on_device(kMiB), mapped_file(std::string(3 * kPage, 'x')), kMiB);
}

MISTAKE(copy_through_end_of_file, "host-range-invalid", ERROR_INVALID_VALUE, "after 4,096 bytes") {
  char* buffer = mapped_file("x");
  replace(buffer + 2 * kPage, kPage);
  return cuMemcpyHtoD(on_device(kMiB), buffer, 3 * kPage);
}

MISTAKE(copy_2d_whose_file_ends_in_a_gap, "host-range-invalid", ERROR_INVALID_VALUE, "after 8,192 bytes") {
  const CUDA_MEMCPY2D copy = rows_to_host(mapped_file("x"), 2 * kPage);
  return cuMemcpy2D(&copy);
}

CORRECT(copy_from_file, SUCCESS) {
  return cuMemcpyHtoD(on_device(kMiB), mapped_file(std::string(kMiB - 1, 'x')), kMiB);
}

MISTAKE(copy_2d_with_too_large_a_pitch, "host-range-invalid", ERROR_INVALID_VALUE, "at a pitch of 4096") {
  const CUDA_MEMCPY2D copy = rows_to_host(on_host(64 * 1024), kPage);
  return cuMemcpy2D(&copy);
}

CORRECT(copy_2d_whose_last_row_has_no_padding, SUCCESS) {
  const CUDA_MEMCPY2D copy = rows_to_host(on_host(64 * kPage) + 3072, kPage);
  return cuMemcpy2D(&copy);
}

CORRECT(copy_2d_with_protected_gaps, SUCCESS) {
  char* buffer = on_host(128 * kPage);
  for (size_t row = 0; row < 64; ++row) mprotect(buffer + (2 * row + 1) * kPage, kPage, PROT_NONE);
  const CUDA_MEMCPY2D copy = rows_to_host(buffer, 2 * kPage);
  return cuMemcpy2D(&copy);
}

MISTAKE(copy_with_unreadable_description, "host-range-invalid", ERROR_INVALID_VALUE, "pCopy") {
  return cuMemcpy2D(reinterpret_cast<CUDA_MEMCPY2D*>(on_host(kPage, PROT_NONE)));
}

MISTAKE(copy_3d_one_slice_too_far, "host-range-invalid", ERROR_INVALID_VALUE, "3 slices") {
  return copy_slices(2, 3);
}

CORRECT(copy_3d_to_the_last_slice, SUCCESS) {
  return copy_slices(1, 3);
}

MISTAKE(copy_batch_with_short_host, "host-range-invalid", ERROR_INVALID_VALUE, "cuMemcpyBatchAsync") {
  return copy_batch(kMiB);
}

CORRECT(copy_batch_that_fits, SUCCESS) {
  return copy_batch(kPage);
}

GPU_MISTAKE(copy_batch_one_slice_too_many, "host-range-invalid", ERROR_INVALID_VALUE,
            "cuMemcpy3DBatchAsync") {
  return copy_batch_of_slices(3);
}

GPU_CORRECT(copy_batch_of_slices_that_fit, SUCCESS) {
  return copy_batch_of_slices(2);
}

MISTAKE(unified_copy_past_host_end, "host-range-invalid", ERROR_INVALID_VALUE, "would write") {
  return cuMemcpy(address_of(on_host(kPage)), on_device(kMiB), kMiB);
}

MISTAKE(unified_copy_from_freed_device, "device-memory-freed", ERROR_INVALID_VALUE,
        "not sent to the driver") {
  return cuMemcpyAsync(address_of(on_host(kPage)), freed_on_device(), 16, nullptr);
}

CORRECT(device_memory_on_the_host_side, SUCCESS) {
  must(cuMemcpy(on_device(kPage), on_device(kPage), kPage));
  return cuMemcpyHtoD(on_device(kPage), reinterpret_cast<void*>(on_device(kPage)), kPage);
}

GPU_CORRECT(managed_memory_and_globals_on_either_side, SUCCESS) {
  CUdeviceptr managed = 0;
  CUdeviceptr global = 0;
  must(cuMemAllocManaged(&managed, kPage, CU_MEM_ATTACH_GLOBAL));
  must(cuModuleGetGlobal(&global, nullptr, load(kernels_ptx() + ".global .b8 table[4096];"), "table"));
  must(cuMemcpyDtoH(reinterpret_cast<void*>(managed), global, kPage));
  must(launch_store(function(), global));
  must(launch_store(function(), managed));
  return cuMemcpy(global, managed, kPage);
}

CORRECT(captured_copy_touches_nothing_yet, SUCCESS) {
  CUstream stream = new_stream();
  const CUdeviceptr block = on_device(kPage);
  CUgraph graph = nullptr;
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  must(cuMemcpyDtoHAsync(on_host(kPage, PROT_NONE), block, kPage, stream));
  return cuStreamEndCapture(stream, &graph);
}

MISTAKE(copy_in_the_wrong_direction, "copy-direction", ERROR_INVALID_VALUE, "as its device target") {
  return cuMemcpyHtoD(address_of(on_host(kPage)), reinterpret_cast<void*>(on_device(kPage)), kPage);
}

CORRECT(pinned_memory_on_the_device_side, SUCCESS) {
  return cuMemcpyDtoD(on_device(kPage), address_of(pinned(kPage)), kPage);
}

MISTAKE(copy_past_device_end, "device-range-invalid", ERROR_INVALID_VALUE, "1,048 bytes past the end") {
  return cuMemcpyDtoH(on_host(kPage), on_device(1000), 2048);
}

MISTAKE(peer_copy_past_device_end, "device-range-invalid", ERROR_INVALID_VALUE, "would write 24 bytes") {
  CUcontext context = nullptr;
  must(cuCtxGetCurrent(&context));
  return cuMemcpyPeer(on_device(1000), context, on_device(1024), context, 1024);
}

MISTAKE(copy_from_null_device, "device-range-invalid", ERROR_INVALID_VALUE, "a null pointer") {
  return cuMemcpyDtoH(on_host(kPage), 0, 16);
}

MISTAKE(set_counts_bytes_for_words, "device-range-invalid", ERROR_INVALID_VALUE, "3,072 bytes past the end") {
  return cuMemsetD32(on_device(1024), 0, 1024);
}

MISTAKE(set_2d_one_row_too_many, "device-range-invalid", ERROR_INVALID_VALUE, "pitched memory") {
  CUdeviceptr block = 0;
  size_t pitch = 0;
  must(cuMemAllocPitch(&block, &pitch, 100, 8, 4));
  must(cuMemsetD2D8(block, pitch, 0, 100, 8));
  return cuMemsetD2D8(block, pitch, 0, 100, 9);
}

GPU_MISTAKE(copy_past_the_last_mapping, "device-range-invalid", ERROR_INVALID_VALUE,
            "16 bytes past the end") {
  const CUdeviceptr base = mapped_on_device();
  char* buffer = on_host(6 * kMiB);
  must(cuMemcpyDtoH(buffer, base, 4 * kMiB));
  return cuMemcpyDtoH(buffer, base, 4 * kMiB + 16);
}

GPU_MISTAKE(copy_from_unmapped_device, "device-memory-freed", ERROR_INVALID_VALUE, "by cuMemUnmap") {
  const CUdeviceptr base = mapped_on_device();
  must(cuMemUnmap(base, 4 * kMiB));
  return cuMemcpyDtoH(on_host(kPage), base + 3 * kMiB, kPage);
}

MISTAKE(copy_from_freed_device, "device-memory-freed", ERROR_INVALID_VALUE, "64 bytes into the block") {
  return cuMemcpyDtoH(on_host(kPage), freed_on_device(), 16);
}

MISTAKE(copy_from_freed_pool_block, "device-memory-freed", ERROR_INVALID_VALUE, "by cuMemFreeAsync") {
  CUstream stream = new_stream();
  CUdeviceptr block = 0;
  must(cuMemAllocAsync(&block, kPage, stream));
  must(cuMemFreeAsync(block, stream));
  return cuMemcpyDtoHAsync(on_host(kPage), block, kPage, stream);
}

MISTAKE(pool_block_freed_twice, "device-memory-freed", ERROR_INVALID_VALUE, "by cuMemFreeAsync") {
  CUdeviceptr block = 0;
  for (int round = 0; round < 3; ++round) {
    must(cuMemAllocAsync(&block, kPage, nullptr));
    must(cuMemFreeAsync(block, nullptr));
  }
  return cuMemFreeAsync(block, nullptr);
}

MISTAKE(set_after_reset, "device-memory-freed", ERROR_INVALID_VALUE, "by cuDevicePrimaryCtxReset") {
  const CUdeviceptr block = on_device(kPage);
  reset_device();
  return cuMemsetD8(block, 0, kPage);
}

MISTAKE(freed_twice, "device-memory-freed", ERROR_INVALID_VALUE, "in freed_on_device") {
  return cuMemFree(freed_on_device() - 64);
}

MISTAKE(freed_from_the_middle, "device-range-invalid", ERROR_INVALID_VALUE, "8 bytes into its block") {
  return cuMemFree(on_device(kPage) + 8);
}

CORRECT(memory_allocated_again, SUCCESS) {
  CUfunction kernel = function();
  freed_on_device();
  for (const size_t size : {kPage, 3 * kPage, size_t{100}}) {
    const CUdeviceptr block = on_device(size);
    must(launch_store(kernel, block + size - 4));
    must(cuMemcpy(address_of(on_host(size)), block, size));
    must(cuMemFree(block));
  }
  return cuMemFree(0);
}

GPU_CORRECT(graph_memory_lives_again_at_each_run, SUCCESS) {
  CUstream stream = new_stream();
  CUfunction kernel = function();
  CUdeviceptr block = 0;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  must(cuMemAllocAsync(&block, kPage, stream));
  must(launch_store(kernel, block, stream));
  must(cuStreamEndCapture(stream, &graph));
  must(cuGraphInstantiate(&executable, graph, 0));
  for (int round = 0; round < 2; ++round) {
    must(cuGraphLaunch(executable, stream));
    must(launch_store(kernel, block, stream));
    must(cuMemcpyAsync(address_of(on_host(kPage)), block, kPage, stream));
    must(cuMemFreeAsync(block, stream));
  }
  return cuStreamSynchronize(stream);
}

MISTAKE(copy_to_freed_pinned, "pinned-memory-freed", ERROR_INVALID_VALUE, "by cuMemFreeHost") {
  const CUdeviceptr block = on_device(8 * kMiB);
  char* buffer = pinned(8 * kMiB);
  must(cuMemFreeHost(buffer));
  return cuMemcpyDtoH(buffer, block, 8 * kMiB);
}

MISTAKE(copy_to_small_freed_pinned, "pinned-memory-freed", ERROR_INVALID_VALUE, "by cuMemFreeHost") {
  pinned(kPage);
  char* buffer = pinned(kPage);
  must(cuMemFreeHost(buffer));
  // The driver has kept the page, for whoever allocates next.
  return unless_refused(cuMemcpyDtoH(buffer, on_device(kPage), kPage),
                        [&] { return pinned(kPage) == buffer; });
}

CORRECT(pageable_memory_where_pinned_was, SUCCESS) {
  char* buffer = pinned(8 * kMiB);
  must(cuMemFreeHost(buffer));
  replace(buffer, kPage);
  return cuMemcpyDtoH(buffer, on_device(kPage), kPage);
}

MISTAKE(copy_past_pinned_end, "host-range-invalid", ERROR_INVALID_VALUE, "its pinned memory") {
  return cuMemcpyDtoH(pinned(kPage), on_device(kMiB), 2 * kPage);
}

MISTAKE(registered_memory_replaced, "registered-memory-replaced", ERROR_INVALID_VALUE,
        "replaced by another") {
  const CUdeviceptr block = on_device(kMiB);
  must(cuMemsetD8(block, 7, kMiB));
  char* buffer = registered(kMiB);
  replace(buffer, kMiB);
  return unless_refused(cuMemcpyDtoH(buffer, block, kMiB), [&] { return buffer[0] != 7; });
}

MISTAKE(registered_memory_partly_unmapped, "registered-memory-replaced", ERROR_INVALID_VALUE,
        "been unmapped") {
  const CUdeviceptr block = on_device(kMiB);
  char* buffer = registered(kMiB);
  munmap(buffer + 17 * kPage, kPage);
  // That page's data has gone where the program cannot read it.
  return unless_refused(cuMemcpyDtoH(buffer, block, kMiB),
                        [&] { return msync(buffer + 17 * kPage, kPage, MS_ASYNC) != 0; });
}

MISTAKE(registered_file_replaced, "registered-memory-replaced", ERROR_INVALID_VALUE, "replaced by another") {
  char* buffer = mapped_file(std::string(kMiB, 'x'));
  must(cuMemHostRegister(buffer, kMiB, 0));
  replace(buffer + 9 * kPage, kPage);
  buffer[9 * kPage] = 1;
  const CUdeviceptr block = on_device(kMiB);
  return unless_refused(cuMemcpyHtoD(block, buffer, kMiB), [&] {
    char arrived = 0;
    must(cuMemcpyDtoH(&arrived, block + 9 * kPage, 1));
    return arrived == 'x';
  });
}

// A second mapping of the same pages stands for another process.
CORRECT(shared_memory_that_another_unregisters, SUCCESS) {
  char* whole = mapped_file(std::string(kMiB, 'x'));
  void* half = mremap(whole + kMiB / 2, 0, kMiB / 2, MREMAP_MAYMOVE);
  must(cuMemHostRegister(half, kMiB / 2, 0));
  must(cuMemHostRegister(whole, kMiB, 0));
  must(cuMemHostUnregister(half));
  return cuMemcpyHtoD(on_device(kPage), whole + kMiB / 2, kPage);
}

GPU_MISTAKE(copy_after_a_capture_that_was_reset, "host-range-invalid", ERROR_INVALID_VALUE,
            "its first byte") {
  must(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED));
  reset_device();
  return cuMemcpyDtoHAsync(on_host(kPage, PROT_NONE), on_device(kPage), kPage, CU_STREAM_PER_THREAD);
}

CORRECT(registered_memory_used_and_replaced_in_order, SUCCESS) {
  const CUdeviceptr block = on_device(kMiB);
  char* buffer = registered(kMiB);
  must(cuMemcpyDtoH(buffer + 3, block, kMiB - 3));
  must(cuMemHostUnregister(buffer));
  replace(buffer, kMiB);
  must(cuMemcpyDtoH(buffer, block, kMiB));
  must(cuMemHostRegister(buffer + 100, 200, 0));
  return cuMemcpyDtoH(buffer + 100, block, 200);
}

}  // namespace
}  // namespace scenarios
