#include "formats/ir_layout.hpp"

#include <algorithm>
#include <bit>

#include "formats/bytes.hpp"
#include "formats/limits.hpp"

namespace rollcage::formats {
namespace {

constexpr IrLayout kPointerLayout{8, 8, 1, true};

// Passes the stars, address spaces and parameter lists after a type; whether they make it a pointer.
bool accept_pointer_suffix(IrTokens& tokens) {
  for (bool pointer = false;;) {
    if (tokens.accept("*")) {
      pointer = true;
    } else if (tokens.accept("addrspace") || tokens.peek() == "(") {
      tokens.next_group();
    } else {
      return pointer;
    }
  }
}

IrLayout scalar_layout(std::string_view word) {
  if (word == "ptr") return kPointerLayout;
  uint64_t bits = word == "double" ? 64 : word == "float" ? 32 : word == "half" || word == "bfloat" ? 16 : 0;
  if (word.starts_with('i')) bits = std::min<uint64_t>(leading_number(word.substr(1)).value_or(0), 1 << 24);
  if (bits == 0) return {};
  const uint64_t size = std::bit_ceil((bits + 7) / 8);
  return {size, std::min<uint64_t>(size, 16), 1};
}

}  // namespace

template <class Read>
IrLayout IrLayouts::settled(Read read) {
  const IrLayout first = read();
  if (wanted_.empty()) return first;
  lay_out_wanted();
  return read();
}

// With a list and no recursion: a chain of named types can be of any length, and the stack is the program's.
void IrLayouts::lay_out_wanted() {
  while (!wanted_.empty()) {
    const size_t waiting = wanted_.size();
    Named& type = named_[wanted_.back()];
    if (!type.finished) {
      type.entered = true;
      IrTokens tokens(module_->types.at(wanted_.back()));
      const IrLayout layout = read(tokens, 0);
      if (wanted_.size() > waiting) continue;
      type = {layout, true, true};
    }
    wanted_.pop_back();
  }
}

IrLayout IrLayouts::of(std::string_view text) {
  return settled([&] {
    IrTokens tokens(text);
    return read(tokens, 0);
  });
}

IrLayout IrLayouts::passed(std::string_view operand) {
  return settled([&] {
    IrTokens tokens(operand);
    const IrLayout own = read(tokens, 0);
    for (std::string_view group = tokens.next_group(); !group.empty(); group = tokens.next_group()) {
      if (group != "byval") continue;
      IrTokens pointee(tokens.peek() == "(" ? ir_inside(tokens.next_group()) : operand);
      return read_base(pointee, 0);
    }
    return own;
  });
}

IrLayout IrLayouts::read(IrTokens& tokens, int depth) {
  // A pointer to a named type must not lay that type out: it may be the one that we are inside.
  if (tokens.peek().starts_with('%')) {
    const std::string_view name = ir_name(tokens.next());
    return accept_pointer_suffix(tokens) ? kPointerLayout : named(name);
  }
  const IrLayout base = read_base(tokens, depth);
  return accept_pointer_suffix(tokens) ? kPointerLayout : base;
}

IrLayout IrLayouts::read_base(IrTokens& tokens, int depth) {
  if (depth > kDeepestNesting) {
    tokens.next_group();
    return {};
  }
  const std::string_view first = tokens.next();
  if (first.starts_with('%')) return named(ir_name(first));
  if (first == "{") return read_fields(tokens, false, depth);
  if (first != "[" && first != "<") return scalar_layout(first);
  IrLayout layout;
  if (tokens.accept("{")) {
    layout = read_fields(tokens, true, depth);
  } else {
    const uint64_t count = leading_number(tokens.next()).value_or(0);
    tokens.accept("x");
    const IrLayout element = read(tokens, depth + 1);
    layout = {saturating_multiply(element.size, count), element.alignment,
              saturating_multiply(element.scalars, count)};
    if (first == "<" && layout.size <= 1024) layout.size = layout.alignment = std::bit_ceil(layout.size);
  }
  tokens.next();
  return layout;
}

IrLayout IrLayouts::read_fields(IrTokens& tokens, bool packed, int depth) {
  IrLayout whole;
  if (tokens.accept("}")) return whole;
  do {
    const IrLayout field = read(tokens, depth + 1);
    const uint64_t alignment = packed ? 1 : field.alignment;
    whole.size = saturating_add(align_up(whole.size, alignment), field.size);
    whole.alignment = std::max(whole.alignment, alignment);
    whole.scalars = saturating_add(whole.scalars, field.scalars);
  } while (tokens.accept(","));
  tokens.accept("}");
  whole.size = align_up(whole.size, whole.alignment);
  return whole;
}

// One that is entered and not finished contains itself, and has no size there.
IrLayout IrLayouts::named(std::string_view name) {
  if (!module_->types.contains(name)) return {};
  const Named& type = named_[name];
  if (!type.entered) wanted_.push_back(name);
  return type.layout;
}

}  // namespace rollcage::formats
