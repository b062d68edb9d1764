#pragma once

#include <cstdint>
#include <optional>

namespace rollcage::formats {

// The values that an integer may have. Arithmetic on them is taken not to wrap.
struct Range {
  static constexpr int64_t kUnbounded = int64_t{1} << 61;

  int64_t least = -kUnbounded;
  int64_t most = kUnbounded;

  // A bound that is very far from 0 is loosened, so that no sum of two overflows.
  static Range between(int64_t least, int64_t most);
  static Range exactly(int64_t value) { return between(value, value); }
  static Range from(int64_t least) { return between(least, kUnbounded); }
  // 1 or 0, or either for nullopt.
  static Range of_truth(std::optional<bool> truth) { return truth ? exactly(*truth ? 1 : 0) : between(0, 1); }

  bool is_exact() const { return least == most; }
  // Whether it is other than 0, if that is certain.
  std::optional<bool> truth() const;
  Range as_unsigned() const { return least < 0 ? from(0) : *this; }
  Range shifted_right(int64_t bits) const;

  bool operator==(const Range&) const = default;
};

Range hull(Range left, Range right);
Range operator-(Range range);
Range operator+(Range left, Range right);
Range operator*(Range left, Range right);
Range operator/(Range left, Range right);
Range operator&(Range left, Range right);
Range operator|(Range left, Range right);
Range smaller_of(Range left, Range right);
std::optional<bool> is_less(Range left, Range right);
std::optional<bool> is_equal(Range left, Range right);

}  // namespace rollcage::formats
