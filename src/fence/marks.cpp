#include "fence/marks.hpp"

#include "cuda/queries.hpp"
#include "support/kernel.hpp"

namespace rollcage::fence {

bool is_reachable(const Stream& stream) {
  return stream.thread == 0 || stream.thread == static_cast<uint32_t>(support::thread_id());
}

void Marks::add(const Stream& wanted, const Host& host) {
  // The legacy stream waits for each thread's own.
  const Stream stream = is_reachable(wanted) ? wanted : host.streams_of(wanted.context)[0];
  const cuda::InContext its(stream.context);
  CUevent event = nullptr;
  CUresult result = cuda::real.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
  if (result == CUDA_SUCCESS) {
    marks_.push_back({stream.context, event});
    host.in_turn(
        stream, [&] { result = cuda::real.cuEventRecord(event, reinterpret_cast<CUstream>(stream.handle)); });
  }
  if (result != CUDA_SUCCESS) failure_ = result;
}

bool Marks::are_passed() {
  for (; !marks_.empty(); marks_.pop_back()) {
    const CUresult state = cuda::real.cuEventQuery(marks_.back().event);
    if (state == CUDA_ERROR_NOT_READY) return false;
    if (state != CUDA_SUCCESS) failure_ = state;
    cuda::real.cuEventDestroy_v2(marks_.back().event);
  }
  return true;
}

void Marks::drop() {
  for (const Mark& mark : std::exchange(marks_, {})) cuda::real.cuEventDestroy_v2(mark.event);
}

void Marks::forget(uint64_t context) {
  std::erase_if(marks_, [&](const Mark& mark) { return mark.context == context; });
}

}  // namespace rollcage::fence
