#include "formats/ptx.hpp"

#include <algorithm>

#include "formats/bytes.hpp"
#include "formats/ptx_tokens.hpp"

namespace rollcage::formats {
namespace {

uint64_t next_integer(PtxTokens& tokens) {
  return ptx_integer(tokens.next()).value_or(0);
}

// The name and dimensions that follow a type.
PtxVariable read_declarator(PtxTokens& tokens, uint64_t size, uint64_t alignment) {
  PtxVariable variable{tokens.next(), size, alignment};
  while (tokens.accept("[") || tokens.accept("<")) {
    variable.size = saturating_multiply(variable.size, tokens.peek() == "]" ? 0 : next_integer(tokens));
    tokens.next();
  }
  return variable;
}

// The directives that start a declaration, as a variable with no name.
PtxVariable read_variable_type(PtxTokens& tokens) {
  uint64_t element = 0;
  uint64_t lanes = 1;
  uint64_t alignment = 1;
  bool pointer = false;
  while (tokens.peek().starts_with('.')) {
    const std::string_view word = tokens.next();
    if (word == ".align") {
      // After .ptr it is the alignment of what is pointed at.
      const uint64_t stated = next_integer(tokens);
      if (!pointer) alignment = stated;
    } else if (word == ".ptr") {
      pointer = true;
    } else if (word == ".v2" || word == ".v4" || word == ".v8") {
      lanes = word[2] - '0';
    } else if (const uint64_t size = ptx_type_size(word)) {
      element = size;
    }
  }
  return {{}, element * lanes, std::max(alignment, element * lanes)};
}

// After the opening parenthesis.
std::vector<PtxVariable> read_ptx_parameters(PtxTokens& tokens) {
  std::vector<PtxVariable> parameters;
  while (tokens.peek().starts_with('.')) {
    const PtxVariable type = read_variable_type(tokens);
    parameters.push_back(read_declarator(tokens, type.size, type.alignment));
    tokens.accept(",");
  }
  tokens.accept(")");
  return parameters;
}

void read_file_directive(PtxTokens& tokens, PtxModule& module) {
  const uint64_t number = next_integer(tokens);
  while (tokens.peek().starts_with('"')) {
    const std::string_view path = tokens.next().substr(1);
    module.files.push_back({number, path.substr(0, path.find('"'))});
  }
}

void read_locals(PtxTokens tokens, PtxFunction& function) {
  const PtxVariable type = read_variable_type(tokens);
  do {
    const uint64_t size = read_declarator(tokens, type.size, type.alignment).size;
    function.local_bytes = saturating_add(align_up(function.local_bytes, type.alignment), size);
  } while (tokens.accept(","));
}

void read_callee(PtxTokens tokens, PtxFunction& function) {
  if (tokens.accept("@")) {
    tokens.accept("!");
    tokens.next();
  }
  if (!tokens.accept("call")) return;
  tokens.accept(".uni");
  if (tokens.accept("(")) tokens.skip_parentheses();
  tokens.accept(",");
  function.callees.push_back(tokens.next());
}

void read_ptx_body(PtxTokens& tokens, PtxFunction& function, PtxModule& module) {
  const std::string_view start = tokens.position();
  for (size_t depth = 1; depth > 0;) {
    const std::string_view statement = tokens.next_statement();
    module.unfinished = statement.empty();
    if (module.unfinished) break;
    if (statement[0] == '{') {
      ++depth;
    } else if (statement[0] == '}') {
      --depth;
    } else if (statement[0] == '@' || statement.starts_with("call")) {
      read_callee(PtxTokens(statement), function);
    } else if (statement.starts_with(".local")) {
      read_locals(PtxTokens(statement), function);
    } else if (statement.starts_with(".file")) {
      PtxTokens operands(statement.substr(5));
      read_file_directive(operands, module);
    } else if (function.line == 0 && statement.starts_with(".loc")) {
      PtxTokens operands(statement.substr(4));
      function.file = next_integer(operands);
      function.line = next_integer(operands);
    }
  }
  function.body = spanning(start, tokens.position());
}

void read_ptx_function(PtxTokens& tokens, std::string_view keyword, PtxModule& module) {
  PtxFunction function;
  function.kernel = keyword == ".entry";
  if (tokens.accept(".attribute") && tokens.accept("(")) tokens.skip_parentheses();
  if (tokens.accept("(")) tokens.skip_parentheses();
  function.name = tokens.next();
  if (tokens.accept("(")) function.parameters = read_ptx_parameters(tokens);
  for (std::string_view token = tokens.peek(); token != ".entry" && token != ".func"; token = tokens.peek()) {
    if (token == ".pragma") {
      tokens.next_statement();
      continue;
    }
    tokens.next();
    module.unfinished = token.empty();
    if (token == "{") read_ptx_body(tokens, function, module);
    if (token.empty() || token == "{" || token == ";") break;
  }
  function.text = spanning(keyword, tokens.position());
  module.functions.push_back(std::move(function));
}

// A run longer than `limit` must cover one of the places that are probed.
bool has_long_run(std::string_view text, size_t limit) {
  for (size_t probe = limit; probe < text.size(); probe += limit + 1) {
    if (!is_ptx_name_character(text[probe])) continue;
    size_t start = probe;
    size_t end = probe;
    while (start > 0 && is_ptx_name_character(text[start - 1])) --start;
    while (end < text.size() && is_ptx_name_character(text[end])) ++end;
    if (end - start >= limit) return true;
  }
  return false;
}

}  // namespace

uint64_t most_parameter_bytes(Version version, int sm) {
  return version < Version{8, 1} || sm < 70 ? 4'352 : kMostParameterBytes;
}

uint64_t PtxFunction::parameter_bytes() const {
  uint64_t bytes = 0;
  for (const PtxVariable& parameter : parameters) {
    bytes = saturating_add(align_up(bytes, parameter.alignment), parameter.size);
  }
  return bytes;
}

bool looks_like_ptx(std::string_view text) {
  const std::string_view first = PtxTokens(without_byte_order_mark(text)).next();
  for (const std::string_view directive : {".version", ".target", ".address_size", ".visible", ".extern",
                                           ".weak", ".entry", ".func", ".file", ".global", ".const"}) {
    if (first == directive) return true;
  }
  return false;
}

PtxHeader read_ptx_header(std::string_view text) {
  PtxTokens tokens(without_byte_order_mark(text));
  PtxHeader header;
  if (tokens.accept(".version")) {
    const std::string_view major = tokens.next();
    header.version = parse_version(spanning(major, tokens.next()));
  }
  if (tokens.accept(".target")) {
    do {
      header.target = parse_architecture(tokens.next());
    } while (header.target.sm == 0 && tokens.accept(","));
  }
  return header;
}

PtxModule read_ptx(std::string_view text) {
  PtxModule module{read_ptx_header(text)};
  PtxTokens tokens(text);
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == "{") {
      tokens.skip_block();
    } else if (token == ".entry" || token == ".func") {
      read_ptx_function(tokens, token, module);
    } else if (token == ".file") {
      read_file_directive(tokens, module);
    }
  }
  return module;
}

std::vector<std::string_view> long_ptx_names(std::string_view text, size_t limit) {
  std::vector<std::string_view> names;
  if (limit == 0 || !has_long_run(text, limit - 1)) return names;
  PtxTokens tokens(text);
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token.size() > limit && token[0] != '"' && token[0] != '.' && !leading_number(token.substr(0, 1))) {
      names.push_back(token);
    }
  }
  return names;
}

}  // namespace rollcage::formats
