#pragma once

#include <array>
#include <bit>
#include <span>

#include "rollcage/context.hpp"

namespace rollcage::runtime {

class Stream;

// Elements of a Buffer. It owns nothing: once the buffer is released, using the view throws.
template <detail::Plain T>
class View {
 public:
  size_t size() const { return range_.size / sizeof(T); }
  View subview(size_t first, size_t count) const { return View(range_.part(first, count, sizeof(T))); }

  // These three are for pinned buffers, and wait for no stream.
  T get(size_t index) const {
    std::array<std::byte, sizeof(T)> bytes;
    range_.load(index, bytes.data(), sizeof(T));
    return std::bit_cast<T>(bytes);
  }
  void set(size_t index, const T& value) const { range_.store(index, std::addressof(value), sizeof(T)); }
  // Unchecked from here on, and valid until the buffer is released.
  std::span<T> host_span() const { return {static_cast<T*>(range_.on_host()), size()}; }

 private:
  friend detail::Borrowed;
  friend class Buffer;
  friend class Stream;
  explicit View(detail::Range range) : range_(std::move(range)) {}

  detail::Range range_;
};

// The one owner of a block of memory, whose contents are undefined at first. The block goes back only after
// the work that is queued on every stream that used it.
class ROLLCAGE_API Buffer {
 public:
  // Page-locked host memory, which asynchronous copies and kernels can reach.
  template <detail::Plain T = std::byte>
  static Buffer pinned(const Context& context, size_t count) {
    return pin(context, count, sizeof(T));
  }

  Buffer() = default;  // as if released
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  void release() noexcept;
  // In bytes; 0 once released.
  size_t size() const noexcept;

  // The buffer must be a whole number of elements.
  template <detail::Plain T = std::byte>
  View<T> view() const {
    return View<T>(whole(sizeof(T), alignof(T)));
  }
  template <detail::Plain T = std::byte>
  View<T> view(size_t byte_offset, size_t count) const {
    return View<T>(part(byte_offset, count, sizeof(T), alignof(T)));
  }

 private:
  friend detail::Access;
  explicit Buffer(std::shared_ptr<detail::Block> block) : state_(std::move(block)) {}
  static Buffer pin(const Context& context, size_t count, size_t element_size);
  detail::Range whole(size_t element_size, size_t alignment) const;
  detail::Range part(size_t offset, size_t count, size_t element_size, size_t alignment) const;

  std::shared_ptr<detail::Block> state_;
};

// One of the driver's stream-ordered pools of device memory. It keeps what is released for reuse.
class ROLLCAGE_API Pool {
 public:
  explicit Pool(const Context& context);

  // The buffer may be used on any stream of the context, and costs least on this one.
  template <detail::Plain T = std::byte>
  Buffer allocate(const Stream& stream, size_t count) const {
    return take(stream, count, sizeof(T));
  }

  size_t bytes_in_use() const;
  // Gives unused memory back to the device, down to `keep` bytes.
  void trim(size_t keep = 0) const;

 private:
  friend detail::Access;
  Buffer take(const Stream& stream, size_t count, size_t element_size) const;

  detail::Handle<detail::PoolState> state_;
};

}  // namespace rollcage::runtime
