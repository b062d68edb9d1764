#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "rollcage/detail.hpp"

namespace rollcage::runtime {

// All that the library throws, apart from std::bad_alloc. what() is the finding as `rollcage` prints it.
class ROLLCAGE_API Error : public std::runtime_error {
 public:
  Error(const Error&) noexcept = default;
  Error& operator=(const Error&) noexcept = default;
  ~Error() override;

  // The stable id that `rollcage explain` takes, such as "buffer-released".
  std::string_view rule() const noexcept;
  std::string_view message() const noexcept;
  std::string_view help() const noexcept;
  // The evidence, as pairs of label and text.
  const std::vector<std::pair<std::string, std::string>>& details() const noexcept;
  // The CUresult if the driver failed, else 0.
  int driver_code() const noexcept;

 private:
  friend detail::Access;
  struct Finding;
  Error(const std::string& text, std::shared_ptr<const Finding> finding);

  std::shared_ptr<const Finding> finding_;
};

}  // namespace rollcage::runtime
