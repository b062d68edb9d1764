#pragma once

#include <array>
#include <chrono>
#include <cstring>
#include <functional>
#include <iterator>
#include <span>

#include "rollcage/memory.hpp"
#include "rollcage/module.hpp"
#include "rollcage/record.hpp"

struct CUstream_st;

namespace rollcage::runtime {

class Event;

namespace detail {

// Such as std::span, std::string_view, a vector's iterator and std::ref.
template <class T>
concept HoldsHostAddress =
    std::contiguous_iterator<T> || !std::is_same_v<std::unwrap_reference_t<T>, T> ||
    (!requires { std::tuple_size<T>::value; } && (
                                                     requires(T value) { value.data(); } ||
                                                     requires(T value) {
                                                       {
                                                         value.begin()
                                                         } -> std::same_as<const typename T::value_type*>;
                                                     }));

template <class T>
concept ByValue = Plain<T> && !std::is_pointer_v<T> && !std::is_array_v<T> && !HoldsHostAddress<T>;

// An argument for the length of one call. It copies a value of up to 8 bytes, and refers to anything else.
class Borrowed {
 public:
  template <ByValue T>
  explicit Borrowed(const T& value) : size_(sizeof(T)) {
    if constexpr (sizeof(T) <= sizeof word_) {
      if constexpr (!std::is_null_pointer_v<T>) std::memcpy(&word_, std::addressof(value), sizeof(T));
    } else {
      kind_ = Kind::bytes;
      object_ = std::addressof(value);
    }
  }
  explicit Borrowed(const Record& record) : kind_(Kind::record), object_(&record) {}
  explicit Borrowed(const Buffer& buffer) : kind_(Kind::buffer), object_(&buffer) {}
  template <class T>
  explicit Borrowed(const View<T>& view) : kind_(Kind::view), object_(&view.range_) {}

 private:
  friend Arguments;
  enum class Kind { word, bytes, record, buffer, view };

  Kind kind_ = Kind::word;
  const void* object_ = nullptr;
  uint64_t word_ = 0;
  size_t size_ = sizeof(uint64_t);
};

template <class T>
concept Passable = std::is_constructible_v<Borrowed, const T&>;

}  // namespace detail

// One argument in a list that is built at run time: a copy of a value, Record or View, or a view of a Buffer.
class Argument {
 public:
  template <detail::Passable T>
  Argument(const T& value)
      : copy_(std::make_shared<T>(value)), borrowed_(*static_cast<const T*>(copy_.get())) {}
  Argument(const Buffer& buffer) : Argument(buffer.view()) {}
  Argument(const Argument&) = default;
  Argument& operator=(const Argument&) = default;

 private:
  friend class Stream;

  std::shared_ptr<const void> copy_;
  detail::Borrowed borrowed_;
};

// A queue of work. Only write(), read() and wait() block.
class ROLLCAGE_API Stream {
 public:
  enum class Progress {
    at_waits,    // free; a missed deadline names each kernel launched since the last wait
    each_kernel  // an event after every launch; a missed deadline names the first unfinished kernel
  };

  explicit Stream(const Context& context, Progress progress = Progress::at_waits);

  // The number and sizes of the arguments must be the kernel's. A Buffer or View becomes its address;
  // anything else is passed by value.
  template <detail::Passable... Values>
  void launch(const Kernel& kernel, const Launch& shape, const Values&... values) const {
    const std::array<detail::Borrowed, sizeof...(Values)> arguments{detail::Borrowed(values)...};
    launch_borrowed(kernel, shape, arguments);
  }
  void launch_list(const Kernel& kernel, const Launch& shape, std::span<const Argument> arguments) const;

  // The two ends must be of one size. Either buffer may be released as soon as this returns.
  template <class T>
  void copy(const View<T>& to, const View<T>& from) const {
    copy_range(to.range_, from.range_);
  }
  template <class T>
  void zero(const View<T>& view) const {
    zero_range(view.range_);
  }
  // Nothing can keep ordinary host memory alive, so these two return only when the copy is over.
  template <class T>
  void write(const View<T>& to, std::span<const std::type_identity_t<T>> from) const {
    write_range(to.range_, from.data(), from.size(), sizeof(T));
  }
  template <class T>
  void read(std::span<std::type_identity_t<T>> to, const View<T>& from) const {
    read_range(to.data(), to.size(), sizeof(T), from.range_);
  }

  // The view's address, to store in a record or hand to another library. The buffer then counts as used by
  // this stream: work that is queued here before its release is safe.
  template <class T>
  T* use(const View<T>& view) const {
    return static_cast<T*>(use_range(view.range_));
  }

  // Work that is queued from now on starts after the event.
  void after(const Event& event) const;
  void wait() const;
  // Throws `deadline-passed` if the work queued so far takes longer. The work goes on.
  void wait(std::chrono::duration<double> limit) const;

  CUstream_st* native() const;

 private:
  friend detail::Access;
  void launch_borrowed(const Kernel& kernel, const Launch& shape,
                       std::span<const detail::Borrowed> arguments) const;
  void copy_range(const detail::Range& to, const detail::Range& from) const;
  void zero_range(const detail::Range& range) const;
  void write_range(const detail::Range& to, const void* from, size_t count, size_t element_size) const;
  void read_range(void* to, size_t count, size_t element_size, const detail::Range& from) const;
  void* use_range(const detail::Range& range) const;

  detail::Handle<detail::StreamState> state_;
};

// The point that a stream's queue had reached when the event was made.
class ROLLCAGE_API Event {
 public:
  explicit Event(const Stream& stream);

  bool done() const;
  void wait() const;
  void wait(std::chrono::duration<double> limit) const;

 private:
  friend detail::Access;
  detail::Handle<detail::EventState> state_;
};

}  // namespace rollcage::runtime
