// Correct programs, which must give the same results under --guard-memory as bare.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "fence/arrays.hpp"

namespace scenarios {
namespace {

CORRECT(first_and_last_bytes, SUCCESS) {
  for (const size_t size : {size_t{4}, size_t{508}, size_t{512}, 2 * kMiB - 4, 2 * kMiB, 2 * kMiB + 4}) {
    for (const CUdeviceptr array : {on_device(size), in_order(size)}) {
      expect(array % 512 == 0);
      must(cuMemsetD8(array, 0xcb, size));
      must(store(array));
      must(store(array + size - 4, 5));
      expect(load_word(array + size - 4) == 5);
      must(cuMemFree(array));
    }
  }
  return CUDA_SUCCESS;
}

CORRECT(last_bytes_are_written_after_the_stream_has_gone, SUCCESS) {
  CUstream stream = new_stream();
  must(store_late(on_device(100) + 96, stream));
  return cuStreamDestroy(stream);
}

// Each array is read back after others have been made and freed around it.
void churn(CUstream stream, unsigned seed, int rounds) {
  std::mt19937 random(seed);
  CUfunction function = kernel("store");
  auto* results = reinterpret_cast<unsigned*>(pinned(rounds * sizeof(unsigned)));
  struct Held {
    CUdeviceptr array;
    size_t last;
    int round;
  };
  std::vector<Held> held;
  for (int round = 0; round < rounds || !held.empty(); ++round) {
    if (round < rounds) {
      const size_t size = 4 * (1 + random() % (round % 8 ? 16 : 1 << 20));
      held.push_back({in_order(size, stream), size - 4, round});
      must(store(held.back().array + size - 4, round, stream, function));
    }
    if (held.size() < 8 && round < rounds) continue;
    const auto chosen = held.begin() + static_cast<ptrdiff_t>(random() % held.size());
    must(cuMemcpyDtoHAsync(results + chosen->round, chosen->array + chosen->last, 4, stream));
    must(cuMemFreeAsync(chosen->array, stream));
    held.erase(chosen);
  }
  must(cuStreamSynchronize(stream));
  for (int round = 0; round < rounds; ++round) expect(results[round] == static_cast<unsigned>(round));
}

CORRECT(sizes_that_change, SUCCESS) {
  CUstream stream = new_stream();
  spin(0.05, stream);
  churn(stream, 1, 600);
  return CUDA_SUCCESS;
}

CORRECT(threads_and_streams, SUCCESS) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (unsigned number = 0; number < 4; ++number) {
    threads.emplace_back([number, context = primary_context()] {
      must(cuCtxSetCurrent(context));
      for (unsigned again = 0; again < 3; ++again) {
        CUstream stream = number % 2 ? new_stream() : CU_STREAM_PER_THREAD;
        churn(stream, 10 * number + again, 80);
        if (number % 2) must(cuStreamDestroy(stream));
      }
    });
  }
  return CUDA_SUCCESS;
}

CORRECT(freed_in_another_stream_that_is_busy, SUCCESS) {
  CUstream first = new_stream();
  CUstream second = new_stream();
  CUfunction function = kernel("store");
  auto* result = reinterpret_cast<unsigned*>(pinned(4));
  const CUdeviceptr array = in_order(4, first);
  must(store(array, 7, first, function));
  must(cuStreamSynchronize(first));
  spin(0.3, second);
  must(cuMemcpyDtoHAsync(result, array, 4, second));
  must(cuMemFreeAsync(array, second));
  for (int round = 0; round < 300; ++round) {
    const CUdeviceptr other = in_order(4, first);
    must(store(other, 8, first, function));
    must(cuMemFreeAsync(other, first));
  }
  must(cuCtxSynchronize());
  expect(*result == 7);
  return CUDA_SUCCESS;
}

CORRECT(freed_and_made_during_a_capture, SUCCESS) {
  CUstream stream = new_stream();
  CUstream other = new_stream();
  CUfunction function = kernel("store");
  const CUdeviceptr kept = on_device(4);
  const CUdeviceptr dropped = in_order(4, other);
  CUgraph graph = nullptr;
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  must(store(kept, 9, stream, function));
  must(cuMemFreeAsync(dropped, other));
  must(cuStreamEndCapture(stream, &graph));
  must(cuGraphLaunch(instantiated(graph), stream));
  must(cuStreamSynchronize(stream));
  expect(load_word(kept) == 9);
  return CUDA_SUCCESS;
}

CORRECT(range_of_an_array, SUCCESS) {
  const CUdeviceptr array = on_device(1000);
  CUdeviceptr base = 0;
  size_t size = 0;
  must(cuMemGetAddressRange(&base, &size, array + 999));
  expect(base == array && size == 1000);
  must(cuMemFree(array));
  expect(cuMemGetAddressRange(&base, &size, array) == CUDA_ERROR_NOT_FOUND);
  return CUDA_SUCCESS;
}

GPU_CORRECT(attributes_of_a_pointer, SUCCESS) {
  for (const CUdeviceptr array : {on_device(1000), in_order(1000)}) {
    must(cuCtxSynchronize());
    for (const CUpointer_attribute attribute :
         {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
          CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
          CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
          CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_MAPPED,
          CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
          CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE}) {
      uint64_t value = 0;
      const CUresult result = cuPointerGetAttribute(&value, attribute, array + 8);
      const bool is_address = value - array <= 8;
      std::printf("%d: %d %lu\n", attribute, result,
                  is_address ? static_cast<uint64_t>(value - array) : std::min<uint64_t>(value, 9999));
    }
  }
  const unsigned on = 1;
  return cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, on_device(8));
}

GPU_CORRECT(texture_of_an_array, SUCCESS) {
  CUDA_RESOURCE_DESC memory{CU_RESOURCE_TYPE_LINEAR};
  memory.res.linear = {on_device(1000), CU_AD_FORMAT_FLOAT, 1, 1000};
  const CUDA_TEXTURE_DESC description{};
  CUtexObject texture = 0;
  return cuTexObjectCreate(&texture, &memory, &description, nullptr);
}

CORRECT(statistics_of_a_pool, SUCCESS) {
  CUmemoryPool pool = nullptr;
  must(cuDeviceGetDefaultMemPool(&pool, 0));
  const auto used = [&] {
    cuuint64_t bytes = 0;
    must(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes));
    return bytes;
  };
  const CUdeviceptr array = in_order(5 * kMiB);
  expect(used() == 5 * kMiB);
  must(cuMemFreeAsync(array, nullptr));
  must(cuCtxSynchronize());
  expect(used() == 0);
  return CUDA_SUCCESS;
}

CORRECT(pooled_array_outlives_its_context, SUCCESS) {
  CUcontext context = new_context();
  const CUdeviceptr pooled = in_order(100);
  on_device(100);
  must(store(pooled, 3));
  must(cuCtxSynchronize());
  must(cuCtxDestroy(context));
  expect(load_word(pooled) == 3);
  return cuMemFreeAsync(pooled, nullptr);
}

CORRECT(device_is_reset, SUCCESS) {
  for (int round = 0; round < 3; ++round) {
    must(store(on_device(100)));
    must(cuMemFreeAsync(in_order(100), nullptr));
    reset_device();
  }
  return CUDA_SUCCESS;
}

DOUBLE_CORRECT(copied_between_devices, SUCCESS) {
  const CUdeviceptr source = on_device(4);
  must(store(source, 6));
  must(cuCtxSetCurrent(primary_context(1)));
  const CUdeviceptr target = on_device(4);
  must(cuMemcpyAsync(target, source, 4, nullptr));
  expect(load_word(target) == 6);
  return CUDA_SUCCESS;
}

// Each would last for as long as the kernel if it waited.
CORRECT(calls_that_do_not_wait, SUCCESS) {
  CUstream stream = new_stream();
  CUstream busy = new_stream();
  CUmemoryPool pool = nullptr;
  must(cuDeviceGetDefaultMemPool(&pool, 0));
  const CUdeviceptr pooled = in_order(100, stream);
  must(cuMemFreeAsync(in_order(100, stream), stream));
  must(cuStreamSynchronize(stream));
  spin(2, busy);
  must(cuMemFreeAsync(in_order(200, stream), stream));
  on_device(100);
  primary_context();
  must(cuDevicePrimaryCtxRelease(0));
  expect(cuStreamQuery(busy) == CUDA_ERROR_NOT_READY);
  must(cuMemPoolTrimTo(pool, 0));
  must(cuMemFree(pooled));
  return cuCtxSynchronize();
}

CORRECT(freed_where_a_capture_forbids_it, ERROR_STREAM_CAPTURE_UNSUPPORTED) {
  const CUdeviceptr array = on_device(100);
  must(cuStreamBeginCapture(new_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
  std::printf("RESULT %d \n", cuMemFree(array));
  std::fflush(stdout);
  _exit(0);
}

CORRECT(trimmed_beside_captures, SUCCESS) {
  std::jthread other([context = primary_context()](const std::stop_token& stop) {
    CUmemoryPool pool = nullptr;
    must(cuCtxSetCurrent(context));
    must(cuDeviceGetDefaultMemPool(&pool, 0));
    for (CUstream stream = new_stream(); !stop.stop_requested(); cuMemPoolTrimTo(pool, 0))
      must(cuMemFreeAsync(in_order(100, stream), stream));
  });
  for (int round = 0; round < 500; ++round, usleep(100)) captured([](CUstream /*stream*/) { usleep(50); });
  return CUDA_SUCCESS;
}

CORRECT(a_threads_own_stream_uses_its_memory_again, SUCCESS) {
  std::set<CUdeviceptr> addresses;
  spin(0.3, CU_STREAM_PER_THREAD);
  for (int round = 0; round < 50; ++round)
    must(cuMemFreeAsync(*addresses.insert(in_order(64 * kMiB, CU_STREAM_PER_THREAD)).first,
                        CU_STREAM_PER_THREAD));
  expect(addresses.size() < 10);
  return cuCtxSynchronize();
}

// The rest are run by tests of their own.

// The child is this scenario too.
SCENARIO(shared_with_another_process, "by-itself", CUDA_SUCCESS, "", kNone) {
  CUipcMemHandle handle{};
  if (const char* pipe = std::getenv("HANDLE_PIPE")) {
    CUdeviceptr array = 0;
    CUdeviceptr again = 0;
    expect(read(std::atoi(pipe), &handle, sizeof handle) == sizeof handle);
    must(cuIpcOpenMemHandle(&array, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    must(cuIpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    expect(again == array);
    must(cuIpcCloseMemHandle(again));
    must(store(array + 996, load_word(array + 996) + 1));
    must(cuCtxSynchronize());
    return cuIpcCloseMemHandle(array);
  }
  const CUdeviceptr array = on_device(1000);
  must(store(array + 996, 41));
  must(cuCtxSynchronize());
  must(cuIpcGetMemHandle(&handle, array));
  int ends[2];
  expect(pipe(ends) == 0 && write(ends[1], &handle, sizeof handle) == sizeof handle);
  const std::string command = "HANDLE_PIPE=" + std::to_string(ends[0]) + " ROLLCAGE_GUARD_MEMORY=0 '" +
                              built_path("guarded") + "' shared_with_another_process";
  expect(std::system(command.c_str()) == 0);
  expect(load_word(array + 996) == 42);
  return cuMemFree(array);
}

SCENARIO(more_small_arrays_than_pages, "by-itself", CUDA_SUCCESS, "", kNone) {
  const size_t free = free_bytes();
  const size_t count = free / kMiB;
  std::vector<CUdeviceptr> arrays(count);
  for (CUdeviceptr& array : arrays) array = on_device(8);
  must(store(arrays[0], 1));
  must(store(arrays[count - 1], 2));
  on_device(free / 10 * 9);
  expect(load_word(arrays[0]) == 1 && load_word(arrays[count - 1]) == 2);
  return CUDA_SUCCESS;
}

SCENARIO(freed_arrays_make_room, "by-itself", CUDA_SUCCESS, "", kNone) {
  const size_t large = free_bytes() / 10 * 6;
  must(cuMemFreeAsync(in_order(large), nullptr));
  must(cuMemFreeAsync(in_order(large + 8 * kMiB), nullptr));
  must(cuCtxSynchronize());
  expect(free_bytes() > large);
  CUmemGenericAllocationHandle memory = 0;
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  return cuMemCreate(&memory, large / (2 * kMiB) * 2 * kMiB, &properties, 0);
}

}  // namespace
}  // namespace scenarios
