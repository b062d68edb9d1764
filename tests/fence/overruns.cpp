// Mistakes that only --guard-memory sees. A finding must name the lines of its scenario that are marked.

#include <unistd.h>

#include <cstdio>

#include "fence/arrays.hpp"

namespace scenarios {
namespace {

MISTAKE(kernel_reaches_the_unmapped_page, "buffer-overrun", ERROR_ILLEGAL_ADDRESS,
        "store wrote past the end of an array of 2,400 bytes") {
  const CUdeviceptr array = on_device(2400);  // NAMED
  on_device(2400);
  must(store(array));
  must(store(array + 2560));  // CULPRIT
  return cuCtxSynchronize();
}

MISTAKE(kernel_reaches_the_page_before, "buffer-overrun", ERROR_ILLEGAL_ADDRESS,
        "store wrote before the start of an array of 2,097,152 bytes") {
  on_device(2 * kMiB);
  const CUdeviceptr array = in_order(2 * kMiB);  // NAMED
  must(store(array - 4));                        // CULPRIT
  return cuCtxSynchronize();
}

MISTAKE(fault_is_never_waited_for, "buffer-overrun", SUCCESS, "store wrote past the end") {
  const CUdeviceptr array = on_device(512);  // NAMED
  return store(array + 512);                 // CULPRIT
}

MISTAKE(one_byte_too_many, "buffer-overrun", SUCCESS,
        "1 byte was written past the end of an array of 603 bytes") {
  const CUdeviceptr array = on_device(603);  // NAMED
  must(store(array + 600));                  // NAMED
  return cuMemFree(array);
}

MISTAKE(just_before_the_start, "buffer-overrun", SUCCESS, "bytes -4 to -1 of the array") {
  const CUdeviceptr array = in_order(4096);  // NAMED
  must(store(array - 4));                    // NAMED
  return cuMemFreeAsync(array, nullptr);
}

MISTAKE(far_before_the_start, "buffer-overrun", SUCCESS, "bytes -2,096,128 to -2,096,125 of the array") {
  const CUdeviceptr array = on_device(1024);  // NAMED
  return store(array + 1024 - 2 * kMiB);      // NAMED
}

MISTAKE(never_freed_or_waited_for, "buffer-overrun", SUCCESS, "bytes 100 to 103 of the array") {
  CUstream stream = new_stream();
  const CUdeviceptr array = on_device(100);  // NAMED
  spin(0.2, stream);
  return store(array + 100, 1, stream);  // NAMED
}

MISTAKE(process_ends_abruptly_after_a_wait, "buffer-overrun", SUCCESS, "it was intact before that") {
  const CUdeviceptr array = on_device(100);  // NAMED
  must(store(array));                        // CLEARED
  must(cuCtxSynchronize());
  must(store(array + 100));  // NAMED
  must(cuCtxSynchronize());
  std::puts("RESULT 0 ");
  std::fflush(stdout);
  _exit(0);
}

MISTAKE(context_is_destroyed_first, "buffer-overrun", SUCCESS, "4 bytes were written past the end") {
  CUcontext context = new_context();
  const CUdeviceptr array = on_device(100);  // NAMED
  must(store(array + 200));                  // NAMED
  return cuCtxDestroy(context);
}

MISTAKE(stream_is_destroyed_first, "buffer-overrun", SUCCESS, "4 bytes were written past the end") {
  CUstream stream = new_stream();
  CUfunction function = kernel("store");
  for (int round = 0; round < 100; ++round) must(cuMemFreeAsync(in_order(100, stream), stream));
  const CUdeviceptr array = in_order(100, stream);  // NAMED
  must(store(array + 100, 1, stream, function));    // NAMED
  must(cuMemFreeAsync(array, stream));
  return cuStreamDestroy(stream);
}

MISTAKE(kernel_outlasts_its_stream, "buffer-overrun", SUCCESS, "bytes 100 to 103 of the array") {
  CUstream stream = new_stream();
  const CUdeviceptr array = on_device(100);  // NAMED
  must(store_late(array + 100, stream));     // NAMED
  return cuStreamDestroy(stream);
}

MISTAKE(fault_comes_after_its_stream_has_gone, "buffer-overrun", SUCCESS,
        "past the end of an array of 512 bytes") {
  CUstream stream = new_stream();
  const CUdeviceptr array = on_device(512);  // NAMED
  must(store_late(array + 512, stream));
  return cuStreamDestroy(stream);
}

MISTAKE(kernel_of_another_context_is_never_waited_for, "buffer-overrun", SUCCESS,
        "bytes 100 to 103 of the array") {
  const CUdeviceptr array = on_device(100);  // NAMED
  new_context();
  return store_late(array + 100, new_stream());  // NAMED
}

MISTAKE(one_among_many_arrays, "buffer-overrun", SUCCESS, "an array of 1,000 bytes") {
  CUstream stream = new_stream();
  CUfunction function = kernel("store");
  for (int round = 0; round < 600; ++round) {
    const CUdeviceptr array = in_order(round % 3 ? 1000 : 1020, stream);  // NAMED
    if (round == 400) {
      must(store(array + 1000, 1, stream, function));  // NAMED
    } else {
      must(store(array + (round % 3 ? 996 : 1016), 1, stream, function));  // CLEARED
    }
    must(cuMemFreeAsync(array, stream));
  }
  return cuStreamSynchronize(stream);
}

MISTAKE(in_a_graph, "buffer-overrun", SUCCESS, "store, captured at") {
  const CUdeviceptr array = on_device(100);  // NAMED
  CUfunction function = kernel("store");
  CUgraphExec graph = instantiated(captured([&](CUstream stream) {
    must(store(array + 100, 1, stream, function));  // NAMED
  }));
  must(cuCtxSynchronize());
  return cuGraphLaunch(graph, nullptr);
}

MISTAKE(through_a_pointer_in_memory, "buffer-overrun", SUCCESS, "a kernel may have loaded its address") {
  const CUdeviceptr array = on_device(100);  // NAMED
  return store_unseen(array + 100);
}

MISTAKE(past_the_last_row, "buffer-overrun", ERROR_ILLEGAL_ADDRESS, "an array of 1,536 bytes") {
  CUdeviceptr rows = 0;
  size_t pitch = 0;
  must(cuMemAllocPitch(&rows, &pitch, 100, 3, 4));  // NAMED
  must(store(rows + 3 * pitch));                    // CULPRIT
  return cuCtxSynchronize();
}

MISTAKE(copy_ends_in_the_slack, "buffer-overrun", ERROR_INVALID_VALUE,
        "cuMemcpyHtoD would write past the end of an array of 100 bytes") {
  const CUdeviceptr array = on_device(100);       // NAMED
  return cuMemcpyHtoD(array, on_host(101), 101);  // NAMED
}

MISTAKE(set_starts_in_the_slack, "buffer-overrun", ERROR_INVALID_VALUE, "would write before the start of") {
  const CUdeviceptr array = in_order(100);  // NAMED
  return cuMemsetD8(array - 1, 0, 10);      // NAMED
}

MISTAKE(freed_array_is_copied, "device-memory-freed", ERROR_INVALID_VALUE, "has been freed") {
  const CUdeviceptr array = in_order(100);
  must(cuMemFreeAsync(array, nullptr));  // NAMED
  must(cuCtxSynchronize());
  in_order(100);
  return cuMemcpyDtoH(on_host(100), array, 100);  // NAMED
}

MISTAKE(freed_array_is_launched, "argument-freed", SUCCESS, "points into freed memory") {
  const CUdeviceptr array = in_order(100);
  CUfunction function = ::scenarios::function("ignore");
  must(cuMemFreeAsync(array, nullptr));  // NAMED
  in_order(100);
  return store(array, 0, nullptr, function);  // NAMED
}

MISTAKE(freed_array_is_written_unseen, "device-memory-freed", SUCCESS,
        "was written to after it had been freed") {
  const CUdeviceptr array = in_order(100'000);
  must(cuMemFreeAsync(array, nullptr));  // NAMED
  in_order(100'000);
  return store_unseen(array + 50'000);
}

MISTAKE(unmapped_array_is_written_unseen, "device-fault", ERROR_ILLEGAL_ADDRESS,
        "a block that had been freed") {
  const CUdeviceptr array = on_device(100);
  must(cuMemFree(array));  // NAMED
  on_device(100);
  must(store_unseen(array));
  return cuCtxSynchronize();
}

MISTAKE(freed_twice, "device-memory-freed", ERROR_INVALID_VALUE, "has been freed") {
  const CUdeviceptr array = in_order(100);
  must(cuMemFreeAsync(array, nullptr));  // NAMED
  in_order(100);
  return cuMemFreeAsync(array, nullptr);  // NAMED
}

}  // namespace
}  // namespace scenarios
