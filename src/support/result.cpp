#include "support/result.hpp"

#include <cerrno>
#include <system_error>

namespace rollcage::support {

Error system_error(std::string_view what) {
  const int code = errno;
  return {std::string(what) + ": " + std::generic_category().message(code)};
}

}  // namespace rollcage::support
