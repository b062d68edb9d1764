#include <fmt/core.h>

#include <cstring>

#include "findings/catalogue/library.hpp"
#include "rollcage/memory.hpp"
#include "runtime/access.hpp"
#include "runtime/block.hpp"
#include "support/text.hpp"

namespace rollcage::runtime {
namespace detail {
namespace {

// By division, which cannot wrap.
bool fits(size_t start, size_t count, size_t element_size, size_t size) {
  return start <= size && count <= (size - start) / element_size;
}

std::shared_ptr<Block> hold_on_host(const Range& range) {
  std::shared_ptr<Block> block = hold(range, "the view");
  // Pinned memory ends with its context, and a forked child does not inherit it.
  if (!block->context.alive()) block->context.fail_dead();
  if (!block->pinned())
    fail({findings::kViewInvalid, "the host cannot reach device memory; use Stream::read or Stream::write"});
  return block;
}

void* element_of(const Block& block, const Range& range, size_t index, size_t element_size) {
  if (const size_t count = range.size / element_size; index >= count)
    fail({findings::kViewInvalid, fmt::format("index {} is outside a view of {} elements", index, count)});
  return reinterpret_cast<void*>(block.address + range.offset + index * element_size);
}

}  // namespace

void fail_released(std::string_view what) {
  fail({findings::kBufferReleased, fmt::format("{} refers to a buffer that has been released", what)});
}

std::shared_ptr<Block> hold(const Range& range, std::string_view what) {
  std::shared_ptr<Block> block = range.block.lock();
  if (!block || block->is_released()) fail_released(what);
  return block;
}

Range Range::part(size_t first, size_t count, size_t element_size) const {
  hold(*this, "the view");
  if (!fits(first, count, 1, size / element_size)) {
    fail({findings::kViewInvalid, fmt::format("{} elements from index {} are outside a view of {} elements",
                                              count, first, size / element_size)});
  }
  return {block, unheld, home, offset + first * element_size, count * element_size};
}

void Range::load(size_t index, void* element, size_t element_size) const {
  std::memcpy(element, element_of(*hold_on_host(*this), *this, index, element_size), element_size);
}

void Range::store(size_t index, const void* element, size_t element_size) const {
  std::memcpy(element_of(*hold_on_host(*this), *this, index, element_size), element, element_size);
}

void* Range::on_host() const {
  return reinterpret_cast<void*>(hold_on_host(*this)->address + offset);
}

}  // namespace detail

Buffer Buffer::pin(const Context& context, size_t count, size_t element_size) {
  return Buffer(std::make_shared<detail::Block>(detail::Access::state(context).shared(),
                                                detail::total_size(count, element_size)));
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  if (this == &other) return *this;
  release();
  state_ = std::move(other.state_);
  return *this;
}

Buffer::~Buffer() {
  release();
}

void Buffer::release() noexcept {
  if (state_) state_->released.store(true, std::memory_order_relaxed);
  state_.reset();
}

size_t Buffer::size() const noexcept {
  return state_ ? state_->size : 0;
}

detail::Range Buffer::whole(size_t element_size, size_t alignment) const {
  if (size() % element_size != 0) {
    detail::fail({findings::kViewInvalid,
                  fmt::format("a buffer of {} is no whole number of elements of {}",
                              support::exact_size(size()), support::exact_size(element_size))});
  }
  return part(0, size() / element_size, element_size, alignment);
}

detail::Range Buffer::part(size_t offset, size_t count, size_t element_size, size_t alignment) const {
  if (!state_) detail::fail_released("the new view");
  if (!detail::fits(offset, count, element_size, size())) {
    detail::fail({findings::kViewInvalid,
                  fmt::format("{} elements of {} from byte {} are outside a buffer of {}", count,
                              support::exact_size(element_size), offset, support::exact_size(size()))});
  }
  if ((state_->address + offset) % alignment != 0) {
    detail::fail({findings::kViewInvalid, fmt::format("byte {} of the buffer is not aligned to {}", offset,
                                                      support::exact_size(alignment))});
  }
  return {state_, state_.get(), state_->home(), offset, count * element_size};
}

}  // namespace rollcage::runtime
