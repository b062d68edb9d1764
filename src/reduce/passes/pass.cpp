#include "reduce/passes/pass.hpp"

#include <algorithm>

#include "formats/bytes.hpp"
#include "formats/ir.hpp"
#include "formats/ptx.hpp"
#include "support/text.hpp"

namespace rollcage::reduce {

Language language_of(std::string_view bytes) {
  const std::string_view text = formats::without_byte_order_mark(bytes);
  if (formats::looks_like_bitcode(text) || formats::has_inner_nul(text)) return Language::binary;
  if (formats::looks_like_ir(text)) return Language::ir;
  return formats::looks_like_ptx(text) ? Language::ptx : Language::source;
}

std::span<const Pass> passes_for(Language language) {
  switch (language) {
    case Language::ptx: return ptx_passes();
    case Language::ir: return ir_passes();
    case Language::source: return source_passes();
    default: return {};
  }
}

formats::Edit removal(std::string_view text, std::string_view place) {
  const auto blank = [](char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; };
  size_t start = place.data() - text.data();
  size_t end = start + place.size();
  while (start > 0 && blank(text[start - 1])) --start;
  while (end < text.size() && blank(text[end])) ++end;
  const bool alone = (start == 0 || text[start - 1] == '\n') && (end == text.size() || text[end] == '\n');
  return {alone ? text.substr(start, end + 1 - start) : place, ""};
}

formats::Edit list_removal(std::span<const std::string_view> items, size_t index) {
  const bool last = index + 1 == items.size();
  return {last ? items[index] : formats::spanning(items[index], items[index + 1].substr(0, 0)), ""};
}

std::string without_dangling_commas(std::string text) {
  std::vector<formats::Edit> edits;
  for (size_t comma = text.find(','); comma != text.npos; comma = text.find(',', comma + 1)) {
    const size_t next = text.find_first_not_of(" \t\r\n", comma + 1);
    if (next != text.npos && text[next] == ')')
      edits.push_back({std::string_view(text).substr(comma, next - comma), ""});
  }
  return formats::apply_edits(text, std::move(edits));
}

Changes byte_order_mark_and_line_ends(std::string_view text) {
  Changes changes;
  if (formats::without_byte_order_mark(text).size() < text.size())
    changes.push_back({{text.substr(0, 3), ""}});
  const std::string_view proper = formats::until_nul(text);
  Change returns;
  for (size_t at = proper.find('\r'); at != text.npos; at = proper.find('\r', at + 1))
    returns.push_back({text.substr(at, 1), text.substr(at).starts_with("\r\n") ? "" : "\n"});
  if (!returns.empty()) changes.push_back(std::move(returns));
  if (proper.size() < text.size()) {
    changes.push_back({{text.substr(proper.size()), ""}});
  } else if (!text.empty() && !text.ends_with('\n')) {
    changes.push_back({{text.substr(text.size()), "\n"}});
  }
  return changes;
}

Changes blank_lines(std::string_view text) {
  Changes changes;
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != text.npos; start = end + 1) {
    const std::string_view line = text.substr(start, end - start);
    const size_t kept = line.find_last_not_of(" \t") + 1;
    if (kept == 0) {
      changes.push_back({{text.substr(start, line.size() + 1), ""}});
    } else if (kept < line.size()) {
      changes.push_back({{line.substr(kept), ""}});
    }
  }
  return changes;
}

Changes each_line(std::string_view text) {
  Changes changes;
  for (const std::string_view line : support::split(text, '\n')) changes.push_back({removal(text, line)});
  return changes;
}

Changes lines_of_long_text(std::string_view text) {
  constexpr ptrdiff_t kLong = 40;
  return std::ranges::count(text, '\n') > kLong ? each_line(text) : Changes{};
}

}  // namespace rollcage::reduce
