#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "rollcage/record.hpp"
#include "support/digest.hpp"

namespace rollcage::runtime::detail {

// One node of a layout. Nodes are shared, and nothing recurses over them, so nesting has no limit.
struct LayoutState {
  using Pointer = std::shared_ptr<const LayoutState>;
  enum class Form { scalar, array, record };

  struct Member {
    std::string name;
    size_t offset = 0;
    Pointer type;
  };

  explicit LayoutState(Form its_form) : form(its_form) {}
  LayoutState(const LayoutState&) = delete;
  ~LayoutState();

  const LayoutState& element() const { return *members[0].type; }

  Form form;
  size_t size = 0;
  size_t alignment = 1;
  support::Digest digest;       // of the whole structure, names included
  char kind = 0;                // of a scalar
  size_t count = 0;             // of an array
  bool packed = false;          // of a record
  std::vector<Member> members;  // an array's one member is its element
  std::unordered_map<std::string_view, const Member*> by_name;
};

struct Place {
  const LayoutState::Pointer* type;
  size_t offset;
};

// Throws `field-mismatch`.
Place follow(const LayoutState::Pointer& root, std::string_view path);

// "unsigned short".
std::string_view scalar_name(char kind, size_t size);

// Throws `layout-invalid` unless `name` can stand in CUDA C++ as it is.
void require_identifier(std::string_view name, std::string_view role);

}  // namespace rollcage::runtime::detail
