#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace rollcage::support {

// An expected failure, in words that name its cause to a user.
struct Error {
  std::string message;
};

// "WHAT: <the text for errno>".
Error system_error(std::string_view what);

// A value, or the reason why there is none. `Result<>` carries success alone: `return {};`.
template <class T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Error> state_;
};

}  // namespace rollcage::support
