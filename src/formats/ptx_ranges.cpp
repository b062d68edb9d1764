#include "formats/ptx_ranges.hpp"

#include <algorithm>
#include <cstring>

#include "formats/ptx_tokens.hpp"

namespace rollcage::formats {
namespace {

Range negation(std::optional<bool> truth) {
  return Range::of_truth(truth ? std::optional(!*truth) : std::nullopt);
}

bool is_shift(Range bits) {
  return bits.is_exact() && bits.least >= 0 && bits.least < 56;
}

// Of ".u32" and the like, with 1 for a predicate; 0 for any other token.
unsigned integer_bits(std::string_view type) {
  if (type == ".pred") return 1;
  const bool integer = type.starts_with(".u") || type.starts_with(".s") || type.starts_with(".b");
  const uint64_t size = integer && type.size() <= 4 ? ptx_type_size(type) : 0;
  return size <= 8 ? static_cast<unsigned>(8 * size) : 0;
}

Range range_of_special_register(std::string_view name) {
  if (name.starts_with("%ntid.") || name.starts_with("%nctaid.")) return Range::from(1);
  const bool is_index = name.starts_with("%tid.") || name.starts_with("%ctaid.") || name == "%laneid";
  return is_index ? Range::from(0) : Range{};
}

// A bound that keeps moving belongs to a loop's counter.
Range widened(Range before, Range after) {
  if (after.most > before.most) after.most = Range::kUnbounded;
  if (after.least < before.least) after.least = after.least >= 0 ? 0 : -Range::kUnbounded;
  return after;
}

}  // namespace

struct PtxRanges::Operation {
  struct Operands {
    Range a, b, c;
    unsigned bits;
  };

  std::string_view opcode;
  std::string_view modifier;  // the first, where that matters
  size_t operands;
  bool minds_sign;
  Range (*apply)(const Operands&);
};

const PtxRanges::Operation* PtxRanges::operation_of(const PtxInstruction& instruction) {
  using In = const Operation::Operands&;
  static constexpr Operation kOperations[] = {
      {"mov", "", 1, false, [](In in) { return in.a; }},
      {"cvta", "", 1, false, [](In in) { return in.a; }},
      {"cvt", "", 1, true, [](In in) { return in.a; }},
      {"neg", "", 1, false, [](In in) { return -in.a; }},
      {"add", "", 2, false, [](In in) { return in.a + in.b; }},
      {"sub", "", 2, false, [](In in) { return in.a + -in.b; }},
      {"mul", ".lo", 2, false, [](In in) { return in.a * in.b; }},
      {"mul", ".wide", 2, true, [](In in) { return in.a * in.b; }},
      {"mul", ".hi", 2, true, [](In in) { return (in.a * in.b).shifted_right(in.bits); }},
      {"mad", ".lo", 3, false, [](In in) { return in.a * in.b + in.c; }},
      {"mad", ".wide", 3, true, [](In in) { return in.a * in.b + in.c; }},
      {"div", "", 2, true, [](In in) { return in.a / in.b; }},
      {"rem", "", 2, true,
       [](In in) {
         return in.a.least < 0 ? Range{} : Range{0, in.a.most};
       }},
      {"min", "", 2, true, [](In in) { return smaller_of(in.a, in.b); }},
      {"max", "", 2, true, [](In in) { return -smaller_of(-in.a, -in.b); }},
      {"shl", "", 2, false,
       [](In in) { return is_shift(in.b) ? in.a * Range::exactly(int64_t{1} << in.b.least) : Range{}; }},
      {"shr", "", 2, true, [](In in) { return in.b.is_exact() ? in.a.shifted_right(in.b.least) : Range{}; }},
      {"and", "", 2, false, [](In in) { return in.a & in.b; }},
      {"or", "", 2, false, [](In in) { return in.a | in.b; }},
      {"xor", ".pred", 2, false, [](In in) { return negation(is_equal(in.a, in.b)); }},
      {"not", ".pred", 1, false, [](In in) { return negation(in.a.truth()); }},
      {"not", "", 1, false, [](In in) { return -in.a + Range::exactly(-1); }},
      {"selp", "", 3, false,
       [](In in) {
         const std::optional<bool> first = in.c.truth();
         return !first ? hull(in.a, in.b) : *first ? in.a : in.b;
       }},
      {"setp", ".eq", 2, false, [](In in) { return Range::of_truth(is_equal(in.a, in.b)); }},
      {"setp", ".ne", 2, false, [](In in) { return negation(is_equal(in.a, in.b)); }},
      {"setp", ".lt", 2, true, [](In in) { return Range::of_truth(is_less(in.a, in.b)); }},
      {"setp", ".gt", 2, true, [](In in) { return Range::of_truth(is_less(in.b, in.a)); }},
      {"setp", ".ge", 2, true, [](In in) { return negation(is_less(in.a, in.b)); }},
      {"setp", ".le", 2, true, [](In in) { return negation(is_less(in.b, in.a)); }},
  };
  const auto* found = std::ranges::find_if(kOperations, [&](const Operation& operation) {
    return operation.opcode == instruction.opcode && operation.operands + 1 == instruction.operands.size() &&
           (operation.modifier.empty() || operation.modifier == instruction.modifiers[0]);
  });
  return found == std::end(kOperations) ? nullptr : found;
}

size_t PtxRanges::register_of(std::string_view name) {
  const auto [entry, added] = names_.try_emplace(name, registers_.size());
  if (added) registers_.push_back({.otherwise = range_of_special_register(name)});
  return entry->second;
}

size_t PtxRanges::operand_of(std::string_view text, unsigned bits) {
  const bool negative = text.starts_with('-');
  const auto number = ptx_integer(text.substr(negative ? 1 : 0));
  if (!number) return register_of(text);
  // With its top bit set, the same constant may be a large number or a negative one.
  if (*number >> (std::max(bits, 8U) - 1) != 0) return 0;
  const Range value = Range::exactly(static_cast<int64_t>(*number));
  registers_.push_back({.otherwise = negative ? -value : value});
  return registers_.size() - 1;
}

bool PtxRanges::add_assignment(const PtxInstruction& instruction) {
  if (instruction.modifiers.empty() || instruction.has(".sat") ||
      instruction.operands[0].find_first_of("{|") != std::string_view::npos)
    return false;
  const Operation* operation = operation_of(instruction);
  const std::string_view type = instruction.modifiers.back();
  const unsigned bits = integer_bits(type);
  const bool gives_integer = instruction.opcode != "cvt" || integer_bits(instruction.modifiers[0]) != 0;
  if (!operation || bits == 0 || !gives_integer) return false;
  Assignment assignment{operation,
                        register_of(instruction.operands[0]),
                        {},
                        bits,
                        operation->minds_sign && !type.starts_with(".s")};
  for (size_t index = 0; index < operation->operands; ++index) {
    assignment.operands[index] = operand_of(instruction.operands[index + 1], bits);
    registers_[assignment.operands[index]].readers.push_back(assignments_.size());
  }
  registers_[assignment.target].assigned = true;
  assignments_.push_back(assignment);
  return true;
}

void PtxRanges::add(const PtxInstruction& instruction) {
  if (instruction.branches() || instruction.operands.empty() || add_assignment(instruction)) return;
  const auto slot = parameters_.loaded_by(instruction);
  const uint64_t size = slot ? integer_bits(instruction.modifiers.back()) / 8 : 0;
  uint64_t offset = slot ? slot->offset : 0;
  instruction.for_each_result([&](std::string_view name) {
    const size_t target = register_of(name);
    registers_[target].assigned = true;
    registers_[target].opaque |= size == 0;
    if (size == 0) return;
    // Compilers load an int as .u32, and leave its sign to the instructions that use it.
    const bool is_signed = size >= 4 || instruction.modifiers.back().starts_with(".s");
    loads_.push_back({target, slot->parameter, offset, size, is_signed});
    offset += size;
  });
}

Range PtxRanges::read(const Load& load, LaunchArguments arguments) {
  if (load.parameter >= arguments.size() || load.offset + load.size > arguments[load.parameter].size())
    return {};
  uint64_t value = 0;
  std::memcpy(&value, arguments[load.parameter].data() + load.offset, load.size);
  const uint64_t unused = load.is_signed ? 64 - 8 * load.size : 0;
  return Range::exactly(static_cast<int64_t>(value << unused) >> unused);
}

std::optional<Range> PtxRanges::result_of(const Assignment& assignment, const Values& values) {
  const auto& a = values[assignment.operands[0]];
  const auto& b = values[assignment.operands[1]];
  const auto& c = values[assignment.operands[2]];
  if (!a || !b || !c) return std::nullopt;
  const auto as_type = [&](Range value) {
    if (assignment.bits == 1) return Range::of_truth(value.truth());
    const int64_t limit = int64_t{1} << std::min(assignment.bits - 1, 62U);
    const bool has_wrapped = value.least >= limit || value.most < -limit;
    if (has_wrapped) value = {};
    return assignment.is_unsigned ? value.as_unsigned() : value;
  };
  // A third operand has a type of its own.
  return assignment.operation->apply({as_type(*a), as_type(*b), *c, assignment.bits});
}

// A range only ever grows, and is widened after a few times, so this is linear.
PtxRanges::Values PtxRanges::evaluate(LaunchArguments arguments) const {
  constexpr unsigned kGrowthsBeforeWidening = 4;
  Values values(registers_.size());
  std::vector<unsigned> growths(registers_.size());
  std::vector<size_t> changed;
  const auto include = [&](size_t target, Range range) {
    std::optional<Range>& value = values[target];
    if (value) range = hull(*value, range);
    if (value == range) return;
    value = value && ++growths[target] > kGrowthsBeforeWidening ? widened(*value, range) : range;
    changed.push_back(target);
  };
  for (size_t index = 0; index < registers_.size(); ++index) {
    if (registers_[index].opaque) include(index, {});
    if (!registers_[index].assigned) include(index, registers_[index].otherwise);
  }
  for (const Load& load : loads_) include(load.target, read(load, arguments));
  while (!changed.empty()) {
    const size_t source = changed.back();
    changed.pop_back();
    for (const size_t reader : registers_[source].readers) {
      if (const auto result = result_of(assignments_[reader], values))
        include(assignments_[reader].target, *result);
    }
  }
  return values;
}

std::optional<bool> PtxRanges::decides(PtxGuard guard, const Values& values) const {
  const auto name = names_.find(guard.predicate);
  const auto truth = name == names_.end() ? std::nullopt : values[name->second].value_or(Range{}).truth();
  return truth ? std::optional(*truth != guard.negated) : std::nullopt;
}

}  // namespace rollcage::formats
