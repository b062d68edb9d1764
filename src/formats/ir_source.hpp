#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>

#include "formats/ir.hpp"

namespace rollcage::formats {

struct IrSourceLine {
  std::string_view file;
  std::string_view line;
};

// Follows the debug information of one module, reading each node once.
class IrSourceLines {
 public:
  explicit IrSourceLines(const IrModule& module) : module_(&module) {}

  // For a reference such as `!41`; nothing if the debug information does not say.
  std::optional<IrSourceLine> of(std::string_view location);

 private:
  struct Node {
    std::string_view line;
    std::string_view filename;
    std::string_view file;  // the definitions of these two
    std::string_view scope;
  };
  const Node& node(std::string_view definition);

  const IrModule* module_;
  std::unordered_map<const char*, Node> nodes_;  // by where each is defined
};

}  // namespace rollcage::formats
