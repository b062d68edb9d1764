#include "support/colour.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

namespace rollcage::support {

bool shows_colour(int descriptor) {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return !(refusal && *refusal) && !(terminal && std::string_view(terminal) == "dumb") &&
         isatty(descriptor) == 1;
}

std::string painted(std::string_view text, Colour colour) {
  return fmt::format("\x1b[1;{}m{}\x1b[0m", static_cast<int>(colour), text);
}

}  // namespace rollcage::support
