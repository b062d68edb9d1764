// A stand-in for libnccl.so.2, on the test double. It moves no data. Each call counts itself in a file that
// the communicator's members share, and launches a kernel that waits until the others have counted theirs.

#include <cuda.h>
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int kMostRanks = 16;
using Counts = std::atomic<uint64_t>[kMostRanks];

struct Shared {
  Counts collectives;
  Counts colours;
  Counts sent[kMostRanks];  // by the sender, then by the receiver
  Counts received[kMostRanks];
};

namespace {

constexpr char kKernel[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry ncclDevKernel_Wait(.param .u64 words, .param .u64 count, .param .u64 least) { ret; }
)";

ncclResult_t wait_on_gpu(const std::atomic<uint64_t>* words, uint64_t count, uint64_t least,
                         cudaStream_t stream) {
  static CUfunction kernel = [] {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    cuModuleLoadData(&module, kKernel);
    cuModuleGetFunction(&function, module, "ncclDevKernel_Wait");
    return function;
  }();
  void* arguments[] = {static_cast<void*>(&words), &count, &least};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr) ? ncclUnhandledCudaError
                                                                                 : ncclSuccess;
}

}  // namespace

struct ncclComm {
  ncclComm(std::string called, int own_rank, int ranks)
      : name(std::move(called)), rank(own_rank), size(ranks) {
    const int file = open(name.c_str(), O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof *shared) != 0) std::abort();
    shared = static_cast<Shared*>(mmap(nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    close(file);
    meet();
  }

  void meet() const {
    const uint64_t number = ++shared->collectives[rank];
    const auto has_come = [&](const auto& count) { return count >= number; };
    while (!std::all_of(shared->collectives, shared->collectives + size, has_come)) usleep(2000);
  }

  // One of a single member in the default stream launches nothing, for the benchmark.
  ncclResult_t collective(cudaStream_t stream) const {
    return size == 1 && !stream ? ncclSuccess
                                : wait_on_gpu(shared->collectives, size, ++shared->collectives[rank], stream);
  }

  std::string name;
  int rank;
  int size;
  int splits = 0;
  Shared* shared;
};

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION(2, 18, 1);
  return ncclSuccess;
}

// The id is the file's name.
ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  *comm = new ncclComm(id.internal, rank, size);
  if (const char* seconds = std::getenv("SECONDS_TO_CONNECT")) sleep(std::atoi(seconds));
  return ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int colour, int /*key*/, ncclComm_t* made,
                           ncclConfig_t* /*config*/) {
  Counts& colours = comm->shared->colours;
  colours[comm->rank] = colour;
  comm->meet();
  const auto alike = [&](int end) { return static_cast<int>(std::count(colours, colours + end, colour)); };
  *made = new ncclComm(comm->name + "." + std::to_string(++comm->splits) + "." + std::to_string(colour),
                       alike(comm->rank), alike(comm->size));
  comm->meet();
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  *rank = comm->rank;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* size) {
  *size = comm->size;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* /*from*/, void* /*to*/, size_t /*count*/, ncclDataType_t /*type*/,
                           ncclRedOp_t /*reduction*/, ncclComm_t comm, cudaStream_t stream) {
  return comm->collective(stream);
}

// NCCL has each function under a second name, which Rollcage leaves alone.
ncclResult_t pncclAllReduce(const void* /*from*/, void* /*to*/, size_t /*count*/, ncclDataType_t /*type*/,
                            ncclRedOp_t /*reduction*/, ncclComm_t comm, cudaStream_t stream) {
  return comm->collective(stream);
}

ncclResult_t ncclBroadcast(const void* /*from*/, void* /*to*/, size_t /*count*/, ncclDataType_t /*type*/,
                           int /*root*/, ncclComm_t comm, cudaStream_t stream) {
  return comm->collective(stream);
}

ncclResult_t ncclSend(const void* /*from*/, size_t /*count*/, ncclDataType_t /*type*/, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return wait_on_gpu(&comm->shared->received[comm->rank][peer], 1, ++comm->shared->sent[comm->rank][peer],
                     stream);
}

ncclResult_t ncclRecv(void* /*to*/, size_t /*count*/, ncclDataType_t /*type*/, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return wait_on_gpu(&comm->shared->sent[peer][comm->rank], 1, ++comm->shared->received[peer][comm->rank],
                     stream);
}
