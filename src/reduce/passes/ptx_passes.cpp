#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "formats/bytes.hpp"
#include "formats/ir_tokens.hpp"
#include "formats/ptx_tokens.hpp"
#include "reduce/passes/pass.hpp"
#include "reduce/passes/ptx_outline.hpp"

namespace rollcage::reduce {
namespace ptx {
namespace {

using formats::PtxTokens;
using Kind = PtxItem::Kind;

// Which statements use each name, so that a thing can go together with all that would miss it.
class Uses {
 public:
  explicit Uses(std::string_view text) : text_(text) {}

  void note(const PtxItem& item) {
    for (const std::string_view statement : item.statements) note(statement);
    if (item.kind == Kind::other) note(item.text);
  }

  // Only for the first thing of that name, or many of them would each list every use.
  void remove_users(std::string_view name, Change& change) {
    const auto users = users_.extract(name);
    if (users.empty()) return;
    for (const std::string_view place : users.mapped()) change.push_back({place, ""});
  }

  // With the users of the labels among them.
  Change remove_all(std::span<const std::string_view> statements) {
    Change change;
    for (const std::string_view statement : statements) {
      change.push_back(remove(statement));
      if (statement.ends_with(':')) remove_users(declared_ptx_name(statement), change);
    }
    return change;
  }

  formats::Edit remove(std::string_view statement) const {
    return removal(text_, statement.substr(0, statement.find_last_not_of(" \t\r\n") + 1));
  }

 private:
  void note(std::string_view statement) {
    const std::string_view place = remove(statement).place;
    PtxTokens tokens(statement);
    for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
      if (is_ptx_name(token) && token[0] != '%') users_[token].push_back(place);
    }
  }

  std::string_view text_;
  std::unordered_map<std::string_view, std::vector<std::string_view>> users_;
};

bool is_brace(std::string_view statement) {
  return statement == "{" || statement == "}";
}

// Calls `visit(item, uses, changes)` for each function. Its names are its own, but debug sections use them
// too.
template <class Visit>
Changes in_functions(std::string_view text, Visit visit) {
  const std::vector<PtxItem> items = outline_ptx(text);
  Uses in_sections(text);
  for (const PtxItem& item : items) {
    if (item.kind == Kind::section) in_sections.note(item);
  }
  Changes changes;
  for (const PtxItem& item : items) {
    if (item.kind != Kind::function) continue;
    Uses uses(text);
    uses.note(item);
    const size_t first = changes.size();
    visit(item, uses, changes);
    std::unordered_set<const char*> seen;
    for (Change& change : std::span(changes).subspan(first)) {
      for (size_t index = change.size(); index-- > 0;) {
        const std::string_view place = change[index].place;
        if (seen.insert(place.data()).second)
          in_sections.remove_users(declared_ptx_name(PtxTokens(place).next_statement()), change);
      }
    }
  }
  return changes;
}

Changes comments(std::string_view text) {
  Changes changes;
  PtxTokens tokens(text);
  for (std::string_view token = text; !token.empty();) {
    const std::string_view before = tokens.position();
    token = tokens.next();
    const std::string_view gap = formats::spanning(before, token.substr(0, 0));
    const size_t start = gap.find_first_not_of(" \t\r\n");
    if (start != gap.npos)
      changes.push_back({removal(text, gap.substr(start, gap.find_last_not_of(" \t\r\n") + 1 - start))});
  }
  return changes;
}

// ptxas insists on the sections for as long as the target says `debug`.
Changes debug_information(std::string_view text) {
  Change change;
  for (const PtxItem& item : outline_ptx(text)) {
    if (item.kind == Kind::section) change.push_back(removal(text, item.text));
    const size_t word = item.kind == Kind::header ? item.text.find("debug") : text.npos;
    if (const size_t comma = item.text.rfind(',', word); word != text.npos && comma != text.npos)
      change.push_back({item.text.substr(comma, word + 5 - comma), ""});
    for (const std::string_view statement : item.statements) {
      // The rest of an inlined position points into .debug_str.
      const std::string_view rest = formats::slice(statement, statement.find(','));
      if (statement.starts_with(".loc") && rest.find("function_name") != text.npos)
        change.push_back({rest.substr(0, rest.find_last_not_of(" \t\r\n") + 1), ""});
    }
  }
  return change.empty() ? Changes{} : Changes{change};
}

Changes sections(std::string_view text) {
  Changes changes;
  for (const PtxItem& item : outline_ptx(text)) {
    if (item.kind == Kind::section) changes.push_back({removal(text, item.text)});
  }
  return changes;
}

Changes symbols(std::string_view text) {
  const std::vector<PtxItem> items = outline_ptx(text);
  Uses uses(text);
  Uses in_sections(text);
  for (const PtxItem& item : items) {
    uses.note(item);
    if (item.kind == Kind::section) in_sections.note(item);
  }
  Changes changes;
  std::unordered_map<std::string_view, size_t> change_of;
  for (const PtxItem& item : items) {
    if (item.kind != Kind::function && item.kind != Kind::other) continue;
    const auto [entry, fresh] = change_of.emplace(item.name, changes.size());
    if (fresh) uses.remove_users(item.name, changes.emplace_back());
    Change& change = changes[entry->second];
    change.push_back(removal(text, item.text));
    for (const std::string_view statement : item.statements)
      in_sections.remove_users(declared_ptx_name(statement), change);
  }
  return changes;
}

// The .loc statements, by the number of their file.
std::unordered_map<std::string_view, std::vector<std::string_view>> positions_in(
    const std::vector<PtxItem>& items) {
  std::unordered_map<std::string_view, std::vector<std::string_view>> positions;
  for (const PtxItem& item : items) {
    for (const std::string_view statement : item.statements) {
      PtxTokens tokens(statement);
      if (tokens.accept(".loc")) positions[tokens.next()].push_back(statement);
    }
  }
  return positions;
}

Changes files(std::string_view text) {
  const std::vector<PtxItem> items = outline_ptx(text);
  auto positions = positions_in(items);
  Changes changes;
  for (const PtxItem& file : items) {
    if (file.kind != Kind::file) continue;
    changes.push_back(Uses(text).remove_all(std::exchange(positions[file.name], {})));
    changes.back().push_back(removal(text, file.text));
  }
  return changes;
}

// The failure may need some position, but not one in this file. They move to the file with the longest path.
Changes merged_files(std::string_view text) {
  constexpr size_t kLongestNumber = 20;
  const std::vector<PtxItem> items = outline_ptx(text);
  auto positions = positions_in(items);
  const auto kept = std::ranges::max_element(
      items, {}, [](const PtxItem& item) { return item.kind == Kind::file ? item.text.size() : 0; });
  Changes changes;
  for (const PtxItem& file : items) {
    if (file.kind != Kind::file || &file == &*kept) continue;
    changes.push_back({removal(text, file.text)});
    for (const std::string_view statement : std::exchange(positions[file.name], {})) {
      PtxTokens tokens(statement);
      tokens.accept(".loc");
      changes.back().push_back({tokens.next(), std::string(kept->name.substr(0, kLongestNumber))});
    }
  }
  return changes;
}

// From one label to the next. Braces and declarations stay, since other blocks may need them.
Changes blocks(std::string_view text) {
  return in_functions(text, [](const PtxItem& item, Uses& uses, Changes& changes) {
    std::vector<std::vector<std::string_view>> runs;
    for (const std::string_view statement : item.statements) {
      const bool label = statement.ends_with(':');
      if (!label && (is_brace(statement) || !declared_ptx_name(statement).empty())) continue;
      if (label || runs.empty()) runs.emplace_back();
      runs.back().push_back(statement);
    }
    for (const auto& run : runs) changes.push_back(uses.remove_all(run));
  });
}

Changes instructions(std::string_view text) {
  return in_functions(text, [](const PtxItem& item, Uses& uses, Changes& changes) {
    for (const std::string_view& statement : item.statements) {
      if (statement.ends_with(':') || (!is_brace(statement) && declared_ptx_name(statement).empty()))
        changes.push_back(uses.remove_all({&statement, 1}));
    }
  });
}

Changes declarations(std::string_view text) {
  return in_functions(text, [](const PtxItem& item, Uses& uses, Changes& changes) {
    std::vector<std::string_view> open;
    for (const std::string_view statement : item.statements) {
      if (statement == "{") {
        open.push_back(statement);
      } else if (statement == "}" && !open.empty()) {
        changes.push_back({uses.remove(open.back()), uses.remove(statement)});
        open.pop_back();
      } else if (statement.starts_with('.') && !declared_ptx_name(statement).empty()) {
        changes.push_back({uses.remove(statement)});
      }
    }
  });
}

Changes parameters(std::string_view text) {
  return in_functions(text, [](const PtxItem& item, Uses& uses, Changes& changes) {
    for (const std::string_view list : item.parameter_lists) {
      const std::vector<std::string_view> entries = formats::ir_list(formats::ir_inside(list));
      const bool results = list.data() < item.name.data();
      for (size_t index = 0; index < entries.size(); ++index) {
        changes.push_back(
            {results && entries.size() == 1 ? formats::Edit{list, ""} : list_removal(entries, index)});
        uses.remove_users(declared_ptx_name(entries[index]), changes.back());
      }
    }
  });
}

// A function is often declared before it is defined.
Changes prototypes(std::string_view text) {
  return in_functions(text, [](const PtxItem& item, Uses& uses, Changes& changes) {
    if (item.text.ends_with(';')) changes.push_back({uses.remove(item.text)});
  });
}

Changes section_lines(std::string_view text) {
  Changes changes;
  for (const PtxItem& item : outline_ptx(text)) {
    if (item.kind != Kind::section) continue;
    for (const std::string_view line : item.statements) changes.push_back({removal(text, line)});
  }
  return changes;
}

// Compilers spread a heading or a call over many lines.
Changes line_breaks(std::string_view text) {
  return in_functions(text, [](const PtxItem& item, Uses&, Changes& changes) {
    std::vector<std::string_view> spread = item.statements;
    spread.push_back(item.text.substr(0, item.text.find('{')));
    for (const std::string_view statement : spread) {
      Change change;
      PtxTokens tokens(statement);
      for (std::string_view last = tokens.next(), token; !(token = tokens.next()).empty(); last = token) {
        const std::string_view gap = formats::spanning(last.substr(last.size()), token.substr(0, 0));
        const bool tight = last == "(" || token == "(" || token == ")" || token == ";";
        if (gap.find('\n') != gap.npos) change.push_back({gap, tight ? "" : " "});
      }
      if (!change.empty()) changes.push_back(std::move(change));
    }
  });
}

constexpr Pass kPasses[] = {
    {"line ends", byte_order_mark_and_line_ends},
    {"debug information", debug_information},
    {"functions", symbols},
    {"files", files},
    {"debug sections", sections},
    {"prototypes", prototypes},
    {"blocks", blocks},
    {"instructions", instructions},
    {"declarations", declarations},
    {"files", merged_files},
    {"comments", comments},
    {"parameters", parameters, without_dangling_commas},
    {"debug data", section_lines},
    {"blank lines", blank_lines},
    {"line breaks", line_breaks},
    {"lines", lines_of_long_text},
};

}  // namespace
}  // namespace ptx

std::span<const Pass> ptx_passes() {
  return ptx::kPasses;
}

std::vector<std::string> ptx_operations(std::string_view text) {
  std::vector<std::string> operations;
  for (const PtxItem& item : outline_ptx(text)) {
    if (item.kind != PtxItem::Kind::function) continue;
    for (std::string_view statement : item.statements) {
      if (statement.starts_with('@')) statement = formats::slice(statement, statement.find_first_of(" \t"));
      const std::string_view first = formats::PtxTokens(statement).next();
      if (!is_ptx_name(first) || statement.ends_with(':') || first == "ret") continue;
      statement.remove_prefix(first.data() - statement.data());
      operations.emplace_back(statement.substr(0, statement.find_first_of(" \t\n;")));
    }
  }
  return operations;
}

}  // namespace rollcage::reduce
