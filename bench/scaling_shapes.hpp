#pragma once

#include <span>
#include <string>
#include <string_view>

namespace rollcage::bench {

// A family of inputs, and the work that Rollcage does on one.
struct Shape {
  std::string_view name;
  std::string (*make)(size_t scale);  // about `scale` times as large as at 1
  void (*read)(std::string_view bytes);
};

std::span<const Shape> scaling_shapes();

}  // namespace rollcage::bench
