#include <fmt/core.h>

#include "findings/catalogue/library.hpp"
#include "rollcage/stream.hpp"
#include "rules/copies.hpp"
#include "runtime/access.hpp"
#include "runtime/block.hpp"
#include "support/text.hpp"

namespace rollcage::runtime {
namespace {

// A view's memory, kept from release until the work on it is queued. The context must be current.
struct HeldRange {
  HeldRange(const detail::Range& range, std::string_view what, const detail::StreamState& stream)
      : block(detail::hold(range, what)), address(block->address + range.offset) {
    block->use_on(stream);
  }

  std::shared_ptr<detail::Block> block;
  CUdeviceptr address;
};

void queue_copy(const detail::StreamState& stream, CUdeviceptr to, size_t to_size, CUdeviceptr from,
                size_t size) {
  if (to_size != size) {
    detail::fail(
        {findings::kCopyMismatch, fmt::format("a source of {} was given a destination of {}",
                                              support::exact_size(size), support::exact_size(to_size))});
  }
  if (const size_t apart = to > from ? to - from : from - to; apart < size) {
    detail::fail({findings::kCopyMismatch, fmt::format("the source and the destination overlap by {}",
                                                       support::exact_size(size - apart))});
  }
  if (size > 0) detail::check(cuda::real.cuMemcpyAsync(to, from, size, stream.handle), "cuMemcpyAsync");
}

// A span can be made of any two numbers, and the driver would crash on the first bad page.
CUdeviceptr reachable(std::string_view call, const void* data, size_t size, support::Access access) {
  const rules::Region region{reinterpret_cast<uint64_t>(data), size};
  if (const auto verdict = rules::check_host_range(call, region, access, detail::queries()))
    detail::fail(*verdict);
  return region.address;
}

}  // namespace

void Stream::copy_range(const detail::Range& to, const detail::Range& from) const {
  const detail::Current current(*state_->context);
  const HeldRange target(to, "the destination", *state_);
  const HeldRange source(from, "the source", *state_);
  queue_copy(*state_, target.address, to.size, source.address, from.size);
}

void Stream::zero_range(const detail::Range& range) const {
  const detail::Current current(*state_->context);
  const HeldRange target(range, "the view", *state_);
  if (range.size == 0) return;
  detail::check(cuda::real.cuMemsetD8Async(target.address, 0, range.size, state_->handle), "cuMemsetD8Async");
}

void Stream::write_range(const detail::Range& to, const void* from, size_t count, size_t element_size) const {
  const detail::Current current(*state_->context);
  const size_t size = detail::total_size(count, element_size);
  const HeldRange target(to, "the destination", *state_);
  queue_copy(*state_, target.address, to.size, reachable("Stream::write", from, size, support::Access::read),
             size);
  state_->drain();
}

void Stream::read_range(void* to, size_t count, size_t element_size, const detail::Range& from) const {
  const detail::Current current(*state_->context);
  const size_t size = detail::total_size(count, element_size);
  const HeldRange source(from, "the source", *state_);
  // The copy would wait for earlier work anyway, and this way a fault in that is reported with its kernels.
  state_->drain();
  queue_copy(*state_, reachable("Stream::read", to, size, support::Access::write), size, source.address,
             from.size);
  state_->drain();
}

void* Stream::use_range(const detail::Range& range) const {
  const detail::Current current(*state_->context);
  return reinterpret_cast<void*>(HeldRange(range, "the view", *state_).address);
}

}  // namespace rollcage::runtime
