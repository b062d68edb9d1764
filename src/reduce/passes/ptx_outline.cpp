#include "reduce/passes/ptx_outline.hpp"

#include <cctype>

#include "formats/bytes.hpp"
#include "formats/ptx_tokens.hpp"
#include "support/text.hpp"

namespace rollcage::reduce {
namespace {

using formats::PtxTokens;

std::string_view rest_of_parentheses(PtxTokens& tokens, std::string_view opening) {
  tokens.skip_parentheses();
  return formats::spanning(opening, tokens.position());
}

void read_body(PtxTokens& tokens, PtxItem& item) {
  for (int depth = 1;;) {
    const std::string_view statement = tokens.next_statement();
    depth += (statement == "{") - (statement == "}");
    if (statement.empty() || depth == 0) return;
    item.statements.push_back(statement);
  }
}

void read_section(PtxTokens& tokens, PtxItem& item) {
  std::string_view token = tokens.next();
  while (!token.empty() && token != "{") token = tokens.next();
  const std::string_view start = tokens.position();
  tokens.skip_block();
  const std::string_view inside = formats::spanning(start, tokens.position());
  item.statements = support::split(inside.substr(0, inside.rfind('}')), '\n');
}

void read_declaration(PtxTokens& tokens, PtxItem& item) {
  for (std::string_view token = tokens.next(); !token.empty() && token != ";"; token = tokens.next()) {
    if (token == ".entry" || token == ".func") item.kind = PtxItem::Kind::function;
    if (item.name.empty() && is_ptx_name(token)) item.name = token;
    if (token == "(") item.parameter_lists.push_back(rest_of_parentheses(tokens, token));
    if (token == "{" && item.kind == PtxItem::Kind::function) return read_body(tokens, item);
    // A prototype may go without a semicolon, but a pragma in a function's heading has one.
    if (token == ".pragma" && item.kind == PtxItem::Kind::function) {
      tokens.next();
      tokens.accept(";");
    }
  }
}

}  // namespace

bool is_ptx_name(std::string_view token) {
  if (token.empty() || std::isdigit(static_cast<unsigned char>(token[0]))) return false;
  return token[0] == '%' || formats::is_ptx_name_character(token[0]);
}

std::string_view declared_ptx_name(std::string_view statement) {
  PtxTokens tokens(statement);
  const std::string_view first = tokens.next();
  if (statement.ends_with(':')) return first;
  if (!first.starts_with('.') || first == ".loc") return {};
  std::string_view token = tokens.next();
  while (!token.empty() && !is_ptx_name(token)) token = tokens.next();
  return token;
}

std::vector<PtxItem> outline_ptx(std::string_view text) {
  std::vector<PtxItem> items;
  PtxTokens tokens(formats::without_byte_order_mark(text));
  for (std::string_view first = tokens.peek(); !first.empty(); first = tokens.peek()) {
    PtxItem& item = items.emplace_back();
    if (first == ".version" || first == ".target" || first == ".address_size") {
      item.kind = PtxItem::Kind::header;
      tokens.next();
      do tokens.next();
      while (tokens.accept(","));
      if (first == ".version") tokens.next();  // the minor number is a token of its own
    } else if (first == ".file") {
      item.kind = PtxItem::Kind::file;
      item.name = PtxTokens(tokens.next_statement().substr(first.size())).next();
    } else if (first == ".section") {
      item.kind = PtxItem::Kind::section;
      read_section(tokens, item);
    } else {
      read_declaration(tokens, item);
    }
    item.text = formats::spanning(first, tokens.position());
    item.text = item.text.substr(0, item.text.find_last_not_of(" \t\r\n") + 1);
  }
  return items;
}

}  // namespace rollcage::reduce
