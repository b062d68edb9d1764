#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/ptx.hpp"
#include "formats/ptx_instruction.hpp"
#include "formats/ptx_parameters.hpp"
#include "formats/range.hpp"

namespace rollcage::formats {

// The bytes of each argument of a launch.
using LaunchArguments = std::span<const std::string_view>;

// What a kernel's integers and predicates can be, once its arguments are known. A register's range covers all
// the assignments to it, in any order, for any thread of any grid.
class PtxRanges {
 public:
  explicit PtxRanges(const PtxFunction& kernel) : parameters_(kernel) {}

  // Give it the body in order.
  void add(const PtxInstruction& instruction);

  // One for each register and constant.
  using Values = std::vector<std::optional<Range>>;
  Values evaluate(LaunchArguments arguments) const;
  // Whether a guard lets its instruction run, if it has a predicate that is the same for every thread,
  // always.
  std::optional<bool> decides(PtxGuard guard, const Values& values) const;

 private:
  struct Operation;
  struct Assignment {
    const Operation* operation;
    size_t target;
    std::array<size_t, 3> operands;
    unsigned bits;  // of the operands' type; 1 for predicates
    bool is_unsigned;
  };
  struct Load {
    size_t target;
    size_t parameter;
    uint64_t offset;
    uint64_t size;
    bool is_signed;
  };
  struct Register {
    Range otherwise;  // its range if it is never assigned
    bool assigned = false;
    bool opaque = false;  // some assignment is not understood
    std::vector<size_t> readers;
  };

  static const Operation* operation_of(const PtxInstruction& instruction);
  static Range read(const Load& load, LaunchArguments arguments);
  static std::optional<Range> result_of(const Assignment& assignment, const Values& values);

  size_t register_of(std::string_view name);
  size_t operand_of(std::string_view text, unsigned bits);
  bool add_assignment(const PtxInstruction& instruction);

  PtxParameters parameters_;
  std::unordered_map<std::string_view, size_t> names_;
  std::vector<Register> registers_{1};  // the first can be anything
  std::vector<Assignment> assignments_;
  std::vector<Load> loads_;
};

}  // namespace rollcage::formats
