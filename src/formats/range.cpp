#include "formats/range.hpp"

#include <algorithm>

namespace rollcage::formats {
namespace {

int64_t saturated_product(int64_t left, int64_t right) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(left, right, &product)) return product;
  return (left < 0) == (right < 0) ? Range::kUnbounded : -Range::kUnbounded;
}

}  // namespace

Range Range::between(int64_t least, int64_t most) {
  constexpr int64_t kFar = int64_t{1} << 56;
  return {least < -kFar ? -kUnbounded : std::min(least, kFar),
          most > kFar ? kUnbounded : std::max(most, -kFar)};
}

std::optional<bool> Range::truth() const {
  if (least > 0 || most < 0) return true;
  return is_exact() ? std::optional(false) : std::nullopt;
}

Range Range::shifted_right(int64_t bits) const {
  bits = std::clamp<int64_t>(bits, 0, 63);
  return {least == -kUnbounded ? least : least >> bits, most == kUnbounded ? most : most >> bits};
}

Range hull(Range left, Range right) {
  return {std::min(left.least, right.least), std::max(left.most, right.most)};
}

Range operator-(Range range) {
  return {-range.most, -range.least};
}

Range operator+(Range left, Range right) {
  return Range::between(left.least + right.least, left.most + right.most);
}

Range operator*(Range left, Range right) {
  const auto [least, most] =
      std::minmax({saturated_product(left.least, right.least), saturated_product(left.least, right.most),
                   saturated_product(left.most, right.least), saturated_product(left.most, right.most)});
  return Range::between(least, most);
}

Range operator/(Range left, Range right) {
  if (left.least < 0 || right.least < 1) return {};
  return {left.least / right.most, left.most == Range::kUnbounded ? left.most : left.most / right.least};
}

Range operator&(Range left, Range right) {
  if (left.is_exact() && right.is_exact()) return Range::exactly(left.least & right.least);
  if (left.least < 0 && right.least < 0) return {};
  return {0, std::min(left.as_unsigned().most, right.as_unsigned().most)};
}

Range operator|(Range left, Range right) {
  if (left.is_exact() && right.is_exact()) return Range::exactly(left.least | right.least);
  if (left.least < 0 || right.least < 0) return {};
  return {std::max(left.least, right.least), (left + right).most};
}

Range smaller_of(Range left, Range right) {
  return {std::min(left.least, right.least), std::min(left.most, right.most)};
}

std::optional<bool> is_less(Range left, Range right) {
  if (left.most < right.least) return true;
  return left.least >= right.most ? std::optional(false) : std::nullopt;
}

std::optional<bool> is_equal(Range left, Range right) {
  const std::optional<bool> differ = (left + -right).truth();
  return differ ? std::optional(!*differ) : std::nullopt;
}

}  // namespace rollcage::formats
