#pragma once

#include <string>
#include <string_view>

namespace rollcage::support {

// The terminal's own numbers for them.
enum class Colour { plain = 39, red = 31, green = 32, yellow = 33, blue = 34 };

// True for a terminal, unless NO_COLOR is set to something or TERM is "dumb".
bool shows_colour(int descriptor);

// In bold.
std::string painted(std::string_view text, Colour colour);

}  // namespace rollcage::support
