#pragma once

#include <span>

#include "intercept/nccl/communicators.hpp"
#include "recorder/collectives.hpp"
#include "recorder/writer.hpp"

namespace rollcage::intercept::nccl {

enum class Operation : uint8_t {
  init,
  split,
  all_reduce,
  reduce,
  reduce_scatter,
  // These only move bytes, so the ranks need not count them in the same type.
  broadcast,
  all_gather,
  all_to_all,
  gather,
  scatter,
  send,
  receive,
};

struct Request {
  Operation operation;
  ncclComm_t communicator;
  cudaStream_t stream;
  size_t count;
  ncclDataType_t type;
  int root = -1;  // or the peer
  std::optional<ncclRedOp_t> reduction;
};

// One call of the program's, on its hook's stack. Those that NCCL makes of itself are only passed on.
class NcclCall {
 public:
  // `entry` is from recorder::intern_entry, and `frame` is as for recorder::Writer::site.
  NcclCall(recorder::Ref entry, const void* frame, const Questions& questions) noexcept;
  NcclCall(const NcclCall&) = delete;
  ~NcclCall();

  // Before NCCL is called, since it may block there.
  void communicate(const Request& request) noexcept;
  void begin_init(const ncclUniqueId& id, int size, int rank) noexcept;
  void begin_split(ncclComm_t parent, int colour) noexcept;
  void begin_shrink(ncclComm_t parent, std::span<const int> excluded) noexcept;
  void begin_group() noexcept;
  // With `launches` false, what the group holds is dropped.
  void end_group(bool launches) noexcept;
  void end_communicator(ncclComm_t handle) noexcept;

  // After it. These return the result.
  ncclResult_t finish_init(ncclResult_t result, ncclComm_t* made) noexcept;
  ncclResult_t finish_init_all(ncclResult_t result, std::span<const ncclComm_t> made) noexcept;
  ncclResult_t finish_child(ncclResult_t result, ncclComm_t* place) noexcept;
  ncclResult_t finish_group(ncclResult_t result) noexcept;

 private:
  struct Thread;

  template <class Work>
  void attempt(Work work) noexcept;
  void submit(uint32_t communicator, const Request& request);
  void begin_communicator(uint64_t seed, int rank, int size);

  recorder::Ref entry_;
  const Questions& questions_;
  Thread* thread_ = nullptr;  // null unless it is recorded
  uint64_t site_ = 0;
  recorder::Writer* writer_ = nullptr;
  std::optional<uint32_t> begun_;
};

}  // namespace rollcage::intercept::nccl
