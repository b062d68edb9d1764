// For CUDA C++ and any other text. These passes know brackets, semicolons and directives, and no grammar.
#include <algorithm>
#include <cctype>
#include <unordered_map>
#include <utility>

#include "formats/bytes.hpp"
#include "formats/ptx_tokens.hpp"
#include "reduce/passes/pass.hpp"

namespace rollcage::reduce {
namespace source {
namespace {

using formats::is_ptx_name_character;
using formats::spanning;
using Tokens = std::vector<std::string_view>;

bool is_comment(std::string_view token) {
  return token.starts_with("//") || token.starts_with("/*");
}

size_t token_length(std::string_view rest, bool starts_line) {
  if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
  size_t end = 1;
  if (rest.starts_with("//") || (rest[0] == '#' && starts_line)) {
    while (end < rest.size() && (rest[end] != '\n' || rest[end - 1] == '\\')) ++end;
  } else if (rest[0] == '"' || rest[0] == '\'') {
    // An apostrophe that is not soon closed is no quote. A string that is not closed takes its line.
    constexpr size_t kLongestCharacter = 16;
    if (rest[0] == '\'') rest = rest.substr(0, kLongestCharacter);
    while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n') end += rest[end] == '\\' ? 2 : 1;
    if (end < rest.size() && rest[end] == rest[0]) return end + 1;
    return rest[0] == '"' ? std::min(end, rest.size()) : 1;
  } else if (is_ptx_name_character(rest[0]) || rest[0] & 0x80) {
    while (end < rest.size() && (is_ptx_name_character(rest[end]) || rest[end] & 0x80)) ++end;
  }
  return end;
}

// A comment is one token, and so is a directive.
Tokens tokenize(std::string_view text) {
  Tokens tokens;
  bool starts_line = true;
  for (size_t at = 0; at < text.size();) {
    if (std::isspace(static_cast<unsigned char>(text[at]))) {
      starts_line |= text[at++] == '\n';
      continue;
    }
    tokens.push_back(text.substr(at, token_length(text.substr(at), std::exchange(starts_line, false))));
    at += tokens.back().size();
  }
  return tokens;
}

struct Statement {
  std::string_view text;
  size_t depth = 0;          // in braces
  std::string_view name;     // a guess at what it defines
  std::string_view opening;  // up to and with its first brace, if it has one
  Tokens words;              // outside its braces
};

void guess_name(Statement& statement, std::string_view token, std::string_view before) {
  const bool after_word = !before.empty() && is_ptx_name_character(before[0]) && !before.starts_with("__");
  const bool ends_name = token == "(" || token == "{" || token == "=" || token == "[" || token == ";";
  if (statement.name.empty() && after_word && ends_name) statement.name = before;
}

// Inner statements come before the one around them.
std::vector<Statement> statements_of(std::string_view text) {
  Tokens tokens = tokenize(text);
  std::erase_if(tokens, is_comment);
  std::vector<Statement> done;
  std::vector<Statement> open(1);
  int parentheses = 0;
  for (size_t index = 0; index < tokens.size(); ++index) {
    const std::string_view token = tokens[index];
    const std::string_view next = index + 1 < tokens.size() ? tokens[index + 1] : "";
    if (token[0] == '#') {
      done.push_back({token, open.size() - 1});
      continue;
    }
    if (token == "}" && open.size() > 1) open.pop_back();
    Statement& current = open.back();
    guess_name(current, token, current.text.empty() ? "" : tokens[index - 1]);
    current.text = spanning(current.text.empty() ? token : current.text, token);
    if (is_ptx_name_character(token[0])) current.words.push_back(token);
    parentheses = std::max(0, parentheses + (token == "(") - (token == ")"));
    const bool closes = token == "}" && next != ";" && next != "else" && next != "," && next != ")";
    if (token == "{") {
      if (current.opening.empty()) current.opening = current.text;
      open.push_back({.depth = open.size()});
      parentheses = 0;
    } else if (closes || (token == ";" && parentheses == 0)) {
      done.push_back(std::exchange(current, {.depth = current.depth}));
    }
  }
  return done;
}

Changes comments(std::string_view text) {
  Changes changes;
  for (const std::string_view token : tokenize(text)) {
    if (is_comment(token)) changes.push_back({removal(text, token)});
  }
  return changes;
}

// Each with the inner statements that use it. Of several with one name, only the first takes them.
Changes definitions(std::string_view text) {
  const std::vector<Statement> all = statements_of(text);
  std::unordered_map<std::string_view, Tokens> users;
  for (const Statement& statement : all) {
    if (statement.depth == 0) continue;
    const std::string_view place = removal(text, statement.text).place;
    for (const std::string_view word : statement.words) users[word].push_back(place);
  }
  Changes changes;
  for (const Statement& statement : all) {
    if (statement.depth > 0 || statement.text[0] == '#') continue;
    changes.push_back({removal(text, statement.text)});
    for (const std::string_view place : std::exchange(users[statement.name], {}))
      changes.back().push_back({place, ""});
  }
  return changes;
}

Changes conditionals(std::string_view text) {
  Changes changes;
  Tokens open;
  for (const std::string_view token : tokenize(text)) {
    const std::string_view word =
        token[0] == '#' ? formats::slice(token, token.find_first_not_of("# \t")) : "";
    if (word.starts_with("if")) open.push_back(token);
    if (!word.starts_with("endif") || open.empty()) continue;
    changes.push_back({removal(text, spanning(open.back(), token))});
    changes.push_back({removal(text, open.back()), removal(text, token)});
    open.pop_back();
  }
  return changes;
}

Changes statements(std::string_view text) {
  Changes changes;
  for (const Statement& statement : statements_of(text)) changes.push_back({removal(text, statement.text)});
  return changes;
}

// The inside of a loop, branch or namespace takes its place.
Changes nesting(std::string_view text) {
  Changes changes;
  for (const Statement& statement : statements_of(text)) {
    if (statement.opening.empty() || !statement.text.ends_with('}')) continue;
    changes.push_back(
        {removal(text, statement.opening), removal(text, statement.text.substr(statement.text.size() - 1))});
  }
  return changes;
}

Changes brackets(std::string_view text) {
  Changes changes;
  Tokens open;
  for (const std::string_view token : tokenize(text)) {
    if (token == "(" || token == "[" || token == "{") open.push_back(token);
    if ((token != ")" && token != "]" && token != "}") || open.empty()) continue;
    const std::string_view inside = spanning(open.back().substr(1), token.substr(0, 0));
    if (!inside.empty()) changes.push_back({{inside, ""}});
    open.pop_back();
  }
  return changes;
}

// Two at a time as well, for an operator and its operand, or a type and its name.
template <size_t kRun>
Changes token_runs(std::string_view text) {
  constexpr size_t kMostTokens = 2000;
  const Tokens tokens = tokenize(text);
  Changes changes;
  for (size_t last = kRun - 1; last < tokens.size() && tokens.size() <= kMostTokens; ++last) {
    const std::string_view run = spanning(tokens[last + 1 - kRun], tokens[last]);
    if (run.find_first_of("()[]{}") == run.npos) changes.push_back({removal(text, run)});
  }
  return changes;
}

constexpr Pass kPasses[] = {
    {"line ends", byte_order_mark_and_line_ends},
    {"comments", comments},
    {"definitions", definitions},
    {"conditionals", conditionals},
    {"statements", statements},
    {"lines", each_line},
    {"nesting", nesting},
    {"brackets", brackets},
    {"tokens", token_runs<2>},
    {"tokens", token_runs<1>},
    {"blank lines", blank_lines},
};

}  // namespace
}  // namespace source

std::span<const Pass> source_passes() {
  return source::kPasses;
}

}  // namespace rollcage::reduce
