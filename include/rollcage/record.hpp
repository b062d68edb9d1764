#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rollcage/detail.hpp"

namespace rollcage::runtime {

// A type described at run time: a scalar, a fixed array or a record. It never changes, and needs no GPU.
// A path leads into it as in C: "cells[3].velocity.x". The empty path is the whole.
class ROLLCAGE_API Layout {
 public:
  using Fields = std::vector<std::pair<std::string, Layout>>;

  template <detail::Scalar T>
  static Layout of() {
    return scalar(detail::kKind<T>, sizeof(T));
  }
  static Layout array(const Layout& element, size_t count);
  // As C lays out a struct, and NumPy a dtype with align=True.
  static Layout record(Fields fields);
  // With no padding of its own and an alignment of 1, as NumPy does by default.
  static Layout packed(Fields fields);

  size_t size() const;
  size_t alignment() const;
  size_t offset(std::string_view path) const;
  Layout at(std::string_view path) const;
  bool operator==(const Layout& other) const;

  // CUDA C++ that declares this type as `name` and asserts every size and offset. Several may be joined.
  std::string declaration(std::string_view name) const;

 private:
  friend detail::Access;
  explicit Layout(std::shared_ptr<const detail::LayoutState> state) : state_(std::move(state)) {}
  static Layout scalar(char kind, size_t size);

  detail::Handle<const detail::LayoutState> state_;
};

// One value of a Layout in host memory, all zero at first.
class ROLLCAGE_API Record {
 public:
  explicit Record(const Layout& layout);

  const Layout& layout() const { return layout_; }
  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  // T must be the field's own type: nothing is converted.
  template <detail::Scalar T>
  T get(std::string_view path) const {
    std::remove_cv_t<T> value{};
    load(path, detail::kKind<T>, &value, sizeof value);
    return value;
  }
  template <detail::Scalar T>
  void set(std::string_view path, T value) {
    store(path, detail::kKind<T>, &value, sizeof value);
  }

 private:
  size_t locate(std::string_view path, char kind, size_t size) const;
  void load(std::string_view path, char kind, void* value, size_t size) const;
  void store(std::string_view path, char kind, const void* value, size_t size);

  Layout layout_;
  std::vector<std::byte> bytes_;
};

}  // namespace rollcage::runtime
