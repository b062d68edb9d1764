#include <fmt/core.h>

#include <cstring>

#include "findings/catalogue/library.hpp"
#include "runtime/access.hpp"
#include "runtime/layout_state.hpp"

namespace rollcage::runtime {

Record::Record(const Layout& layout) : layout_(layout), bytes_(layout.size()) {}

size_t Record::locate(std::string_view path, char kind, size_t size) const {
  using Form = detail::LayoutState::Form;
  const detail::Place place = detail::follow(detail::Access::state(layout_).shared(), path);
  const detail::LayoutState& field = **place.type;
  if (field.kind != kind || field.size != size) {
    const std::string_view actual = field.form == Form::array ? "an array"
                                    : field.form == Form::record
                                        ? "a record"
                                        : detail::scalar_name(field.kind, field.size);
    detail::fail({findings::kFieldMismatch, fmt::format("the field {} is {}, not {}", detail::in_quotes(path),
                                                        actual, detail::scalar_name(kind, size))});
  }
  if (bytes_.size() != layout_.size())
    detail::fail({findings::kFieldMismatch, "the record has been moved from"});
  return place.offset;
}

void Record::load(std::string_view path, char kind, void* value, size_t size) const {
  const std::byte& first = bytes_[locate(path, kind, size)];
  if (kind == 'b') {
    *static_cast<bool*>(value) = first != std::byte{0};  // the device may have left any byte there
  } else {
    std::memcpy(value, &first, size);
  }
}

void Record::store(std::string_view path, char kind, const void* value, size_t size) {
  std::memcpy(&bytes_[locate(path, kind, size)], value, size);
}

}  // namespace rollcage::runtime
