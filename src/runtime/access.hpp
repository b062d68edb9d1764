#pragma once

#include "findings/finding.hpp"
#include "rollcage/error.hpp"

namespace rollcage::runtime::detail {

// The library's own way into the public types.
struct Access {
  template <class Public>
  static auto& state(const Public& object) {
    return object.state_;
  }
  template <class Public, class State>
  static Public make(std::shared_ptr<State> state) {
    return Public(std::move(state));
  }
  static Error error(const findings::Finding& finding, int driver_code, std::string_view incident);
};

[[noreturn]] void fail(findings::Finding finding, int driver_code = 0, std::string_view incident = {});

// No object is larger, and sums of a few such sizes cannot wrap.
inline constexpr size_t kLargestSize = size_t{1} << 56;

// count * element_size, or `size-overflow`.
size_t total_size(size_t count, size_t element_size);

// A user's text as a message shows it.
std::string in_quotes(std::string_view text);

}  // namespace rollcage::runtime::detail
