#pragma once

#include <charconv>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string_view>

// Reading and arithmetic that no input can push out of bounds.
namespace rollcage::formats {

inline constexpr uint64_t kHugeSize = std::numeric_limits<uint64_t>::max();

inline uint64_t saturating_add(uint64_t left, uint64_t right) {
  uint64_t sum = 0;
  return __builtin_add_overflow(left, right, &sum) ? kHugeSize : sum;
}

inline uint64_t saturating_multiply(uint64_t left, uint64_t right) {
  uint64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? kHugeSize : product;
}

inline uint64_t multiply_add(uint64_t left, uint64_t right, uint64_t addend) {
  return saturating_add(saturating_multiply(left, right), addend);
}

inline uint64_t align_up(uint64_t size, uint64_t alignment) {
  return alignment < 2 || size % alignment == 0 ? size : saturating_add(size, alignment - size % alignment);
}

// As much of [offset, offset + size) as lies inside `bytes`.
inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size = kHugeSize) {
  return offset > bytes.size() ? std::string_view() : bytes.substr(offset, size);
}

template <class T>
std::optional<T> read_at(std::string_view bytes, uint64_t offset) {
  if (slice(bytes, offset).size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

// The number that starts `text`; kHugeSize if it is too large, nothing if there is none.
inline std::optional<uint64_t> leading_number(std::string_view text, int base = 10) {
  uint64_t value = 0;
  const std::errc error = std::from_chars(text.data(), text.data() + text.size(), value, base).ec;
  if (error == std::errc::invalid_argument) return std::nullopt;
  return error == std::errc() ? value : kHugeSize;
}

// From the start of `first` to the end of `last`, which lie in that order in one text.
inline std::string_view spanning(std::string_view first, std::string_view last) {
  return {first.data(), static_cast<size_t>(last.data() + last.size() - first.data())};
}

inline std::string_view until_nul(std::string_view text) {
  return text.substr(0, text.find('\0'));
}

inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

inline bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

// Whether more follows a NUL than the padding and line ends that saving a C string leaves. No text has that.
inline bool has_inner_nul(std::string_view bytes) {
  return bytes.find_first_not_of(std::string_view("\0\r\n", 3), bytes.find('\0')) != bytes.npos;
}

}  // namespace rollcage::formats
