#include <fmt/core.h>

#include <charconv>

#include "findings/catalogue/library.hpp"
#include "formats/bytes.hpp"
#include "runtime/access.hpp"
#include "runtime/layout_state.hpp"

namespace rollcage::runtime {
namespace detail {
namespace {

using Form = LayoutState::Form;

Layout make_record(Layout::Fields&& fields, bool packed) {
  if (fields.empty()) fail({findings::kLayoutInvalid, "a record has no fields"});
  auto record = std::make_shared<LayoutState>(Form::record);
  record->packed = packed;
  record->digest = support::digest(packed ? "packed" : "record");
  record->members.reserve(fields.size());  // by_name points into it
  for (auto& [name, layout] : fields) {
    require_identifier(name, "field");
    const LayoutState::Pointer& type = Access::state(layout).shared();
    const size_t alignment = packed ? 1 : type->alignment;
    const auto& member = record->members.emplace_back(
        LayoutState::Member{std::move(name), formats::align_up(record->size, alignment), type});
    if (!record->by_name.emplace(member.name, &member).second)
      fail({findings::kLayoutInvalid, "a record has two fields named " + in_quotes(member.name)});
    record->size = member.offset + type->size;
    if (record->size > kLargestSize)
      fail({findings::kSizeOverflow, "a record outgrows all memory at its field " + in_quotes(member.name)});
    record->alignment = std::max(record->alignment, alignment);
    record->digest = record->digest.then(member.name).then(type->digest.hex());
  }
  record->size = formats::align_up(record->size, record->alignment);
  return Access::make<Layout>(LayoutState::Pointer(std::move(record)));
}

class PathReader {
 public:
  PathReader(const LayoutState::Pointer& root, std::string_view path) : path_(path), place_{&root, 0} {}

  Place read() {
    while (position_ < path_.size()) {
      if (path_[position_] == '[') {
        read_index();
      } else {
        read_name();
      }
    }
    return place_;
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    const std::string reached = position_ == 0 ? "the layout" : in_quotes(path_.substr(0, position_));
    fail({findings::kFieldMismatch, fmt::format("in the path {}, {} {}", in_quotes(path_), reached, why)});
  }

  void read_index() {
    const LayoutState& array = **place_.type;
    if (array.form != Form::array) refuse("is not an array");
    size_t index = 0;
    const char* const end = path_.data() + path_.size();
    const auto [next, error] = std::from_chars(path_.data() + position_ + 1, end, index);
    if (error != std::errc() || next == end || *next != ']')
      refuse("is not followed by an index in brackets");
    if (index >= array.count) refuse(fmt::format("has {} elements, and so no index {}", array.count, index));
    place_ = {&array.members[0].type, place_.offset + index * array.element().size};
    position_ = next + 1 - path_.data();
  }

  void read_name() {
    const LayoutState& record = **place_.type;
    if (position_ > 0 && path_[position_] != '.') refuse("is followed by neither a dot nor an index");
    if (record.form != Form::record) refuse("is not a record");
    const size_t start = position_ + (position_ > 0);
    const std::string_view name = path_.substr(start, path_.find_first_of(".[", start) - start);
    const auto found = record.by_name.find(name);
    if (found == record.by_name.end()) refuse("has no field " + in_quotes(name));
    place_ = {&found->second->type, place_.offset + found->second->offset};
    position_ = start + name.size();
  }

  std::string_view path_;
  size_t position_ = 0;
  Place place_;
};

}  // namespace

// The outermost destructor on the thread lets go of all the nodes below it, one at a time.
LayoutState::~LayoutState() {
  static thread_local std::vector<Member>* pending = nullptr;
  if (pending) {
    try {
      for (Member& member : members) pending->push_back({.type = std::move(member.type)});
    } catch (const std::bad_alloc&) {
      return;  // the rest go by recursion
    }
    return;
  }
  pending = &members;
  while (!members.empty()) {
    const Pointer next = std::move(members.back().type);
    members.pop_back();
  }
  pending = nullptr;
}

Place follow(const LayoutState::Pointer& root, std::string_view path) {
  return PathReader(root, path).read();
}

}  // namespace detail

Layout Layout::scalar(char kind, size_t size) {
  auto node = std::make_shared<detail::LayoutState>(detail::Form::scalar);
  node->kind = kind;
  node->size = node->alignment = size;
  node->digest = support::digest(detail::scalar_name(kind, size));
  return Layout(std::move(node));
}

Layout Layout::array(const Layout& element, size_t count) {
  if (count == 0) detail::fail({findings::kLayoutInvalid, "an array has no elements"});
  auto node = std::make_shared<detail::LayoutState>(detail::Form::array);
  node->count = count;
  node->size = detail::total_size(count, element.size());
  node->alignment = element.alignment();
  node->digest = element.state_->digest.then(fmt::format("[{}]", count));
  node->members.push_back({.type = element.state_.shared()});
  return Layout(std::move(node));
}

Layout Layout::record(Fields fields) {
  return detail::make_record(std::move(fields), false);
}

Layout Layout::packed(Fields fields) {
  return detail::make_record(std::move(fields), true);
}

size_t Layout::size() const {
  return state_->size;
}

size_t Layout::alignment() const {
  return state_->alignment;
}

size_t Layout::offset(std::string_view path) const {
  return detail::follow(state_.shared(), path).offset;
}

Layout Layout::at(std::string_view path) const {
  return Layout(*detail::follow(state_.shared(), path).type);
}

bool Layout::operator==(const Layout& other) const {
  return state_->digest == other.state_->digest;
}

}  // namespace rollcage::runtime
