#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>

#include "findings/catalogue/library.hpp"
#include "runtime/access.hpp"
#include "runtime/layout_state.hpp"

namespace rollcage::runtime {
namespace detail {
namespace {

constexpr std::string_view kOwnPrefix = "rollcage_";

constexpr std::string_view kKeywords =
    " NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t "
    "char8_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit "
    "continue decltype default delete do double dynamic_cast else enum explicit export extern false float "
    "for "
    "friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq "
    "private "
    "protected public register reinterpret_cast requires return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try typedef typeid typename typeof "
    "union "
    "unsigned using virtual void volatile wchar_t while xor xor_eq ";

// NVRTC has no offsetof without headers.
constexpr std::string_view kPrelude = R"(#ifndef rollcage_offset
#ifdef __CUDACC_RTC__
#define rollcage_offset(type, field) __INTADDR__(&((type*)0)->field)
#else
#define rollcage_offset(type, field) __builtin_offsetof(type, field)
#endif
#endif
)";

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_capital(char c) {
  return c >= 'A' && c <= 'Z';
}

const LayoutState& without_extents(const LayoutState& type) {
  const LayoutState* inner = &type;
  while (inner->form == LayoutState::Form::array) inner = &inner->element();
  return *inner;
}

// A record is named by its digest, so no symbol grows with the nesting, and equal records are one type.
std::string type_name(const LayoutState& type) {
  if (type.form == LayoutState::Form::scalar) return std::string(scalar_name(type.kind, type.size));
  return std::string(kOwnPrefix) + type.digest.hex();
}

std::string declarator(const LayoutState& type, std::string_view name) {
  std::string text = fmt::format("{} {}", type_name(without_extents(type)), name);
  for (const LayoutState* inner = &type; inner->form == LayoutState::Form::array; inner = &inner->element())
    text += fmt::format("[{}]", inner->count);
  return text;
}

std::string size_assertion(const LayoutState& type, std::string_view name) {
  return fmt::format("static_assert(sizeof({0}) == {1} && alignof({0}) == {2}, \"size\");\n", name, type.size,
                     type.alignment);
}

void define_record(const LayoutState& record, std::string& text) {
  const std::string name = type_name(record);
  text += fmt::format("#ifndef {0}_defined\n#define {0}_defined\n", name);
  if (record.packed) text += "#pragma pack(push, 1)\n";
  text += fmt::format("struct {} {{\n", name);
  for (const auto& member : record.members)
    text += fmt::format("  {};\n", declarator(*member.type, member.name));
  text += record.packed ? "};\n#pragma pack(pop)\n" : "};\n";
  text += size_assertion(record, name);
  for (const auto& member : record.members) {
    text += fmt::format("static_assert(rollcage_offset({}, {}) == {}, \"offset\");\n", name, member.name,
                        member.offset);
  }
  text += "#endif\n";
}

// Each once, and before any that holds it.
void define_records(const LayoutState& root, std::string& text) {
  struct Visit {
    const LayoutState* record;
    size_t next = 0;
  };
  std::vector<Visit> stack;
  std::set<std::pair<uint64_t, uint64_t>> seen;
  const auto enter = [&](const LayoutState& type) {
    const LayoutState& inner = without_extents(type);
    if (inner.form == LayoutState::Form::record && seen.emplace(inner.digest.low, inner.digest.high).second)
      stack.push_back({&inner});
  };
  for (enter(root); !stack.empty();) {
    Visit& visit = stack.back();
    if (visit.next < visit.record->members.size()) {
      enter(*visit.record->members[visit.next++].type);
    } else {
      define_record(*visit.record, text);
      stack.pop_back();
    }
  }
}

}  // namespace

std::string_view scalar_name(char kind, size_t size) {
  constexpr std::string_view kSigned[] = {"signed char", "short", "int", "long long"};
  constexpr std::string_view kUnsigned[] = {"unsigned char", "unsigned short", "unsigned int",
                                            "unsigned long long"};
  if (kind == 'b') return "bool";
  if (kind == 'f') return size == sizeof(float) ? "float" : "double";
  return (kind == 'i' ? kSigned : kUnsigned)[std::countr_zero(size)];
}

void require_identifier(std::string_view name, std::string_view role) {
  const auto refuse = [&](std::string_view why) {
    fail({findings::kLayoutInvalid, fmt::format("the {} name {} {}", role, in_quotes(name), why)});
  };
  const auto allowed = [](char c) {
    return is_digit(c) || is_capital(c) || (c >= 'a' && c <= 'z') || c == '_';
  };
  if (name.empty() || is_digit(name[0]) || !std::ranges::all_of(name, allowed))
    refuse("is not an identifier");
  if (kKeywords.find(fmt::format(" {} ", name)) != kKeywords.npos) refuse("is a keyword");
  if (name.starts_with(kOwnPrefix) ||
      (name.size() > 1 && name[0] == '_' && (name[1] == '_' || is_capital(name[1]))))
    refuse("is reserved");
}

}  // namespace detail

std::string Layout::declaration(std::string_view name) const {
  detail::require_identifier(name, "type");
  std::string text(detail::kPrelude);
  detail::define_records(*state_, text);
  return text + fmt::format("typedef {};\n", detail::declarator(*state_, name)) +
         detail::size_assertion(*state_, name);
}

}  // namespace rollcage::runtime
