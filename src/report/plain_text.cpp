// Text for a terminal, and Markdown, which is the same blocks in code fences: there no tracker interprets
// anything, not even a mention or a link.
#include <fmt/core.h>

#include <algorithm>

#include "findings/text.hpp"
#include "formats/ptx_tokens.hpp"
#include "report/facts.hpp"
#include "report/history.hpp"
#include "report/listing.hpp"
#include "support/text.hpp"

namespace rollcage::report {
namespace {

using Lines = std::vector<std::string>;

struct Block {
  std::string_view heading;  // always our own words
  Lines lines;
  bool folded = false;
};

Lines table(const std::vector<Lines>& rows) {
  constexpr size_t kWidestColumn = 72;
  std::vector<size_t> widths;
  for (const Lines& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], std::min(row[column].size(), kWidestColumn));
  }
  Lines lines;
  for (const Lines& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t column = 0; column < row.size(); ++column) {
      if (widths[column] > 0) line += fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

Lines table(const Rows& rows) {
  std::vector<Lines> cells;
  for (const auto& [name, value] : rows) cells.push_back({name, value});
  return table(cells);
}

Lines with_listings(Lines lines, const std::vector<Listing>& listings) {
  for (const Listing& listing : listings) {
    if (!lines.empty()) lines.emplace_back();
    lines.push_back(listing.note.empty() ? listing.title : listing.title + ", " + listing.note);
    for (std::string& line : numbered_lines(listing)) lines.push_back(std::move(line));
  }
  return lines;
}

Lines call_lines(const incident::Incident& incident, size_t recent) {
  const History history(incident);
  std::vector<Lines> rows;
  size_t next = 0;
  for (const size_t index : history.notable(recent)) {
    if (index > next) rows.push_back({"", "", fmt::format("({} more)", index - next)});
    const incident::PastCall& call = history.calls()[index];
    const std::string part(history.remark(index));
    rows.push_back({describe_age(call), fmt::format("thread {}", call.thread), describe_call(call),
                    call.result, describe_site(call.at), part.empty() ? "" : "<- " + part});
    next = index + 1;
  }
  return table(rows);
}

// A tracker gets more, folded away, but no host's name and no line of source that the finding does not name.
std::vector<Block> blocks_of(const Group& group, bool for_tracker) {
  const incident::Incident& incident = group.first().incident;
  const auto& culprit = incident.finding.culprit;
  Lines seen = table(occurrence_rows(group, !for_tracker));
  seen.insert(seen.begin(), describe_spread(group));
  const Excerpt source = for_tracker ? Excerpt::named_lines : Excerpt::with_neighbours;
  // What is left of a reduced input is all needed for the failure.
  const Excerpt code = is_reduced(group.first()) ? Excerpt::with_neighbours : source;
  std::vector<Block> blocks{
      {"Consequences", table(consequence_rows(group))},
      {"Source", with_listings({}, source_listings(incident, source))},
      {"Device code",
       with_listings(table(compile_rows(group)), code_listings(group, for_tracker ? 60 : 20, code))},
      {"Calls", call_lines(incident, for_tracker ? 30 : 8), true},
      {"Stack of the culprit", for_tracker && culprit ? table(stack_rows(culprit->at)) : Lines{}, true},
      {"Stack", for_tracker ? table(stack_rows(incident.finding.at)) : Lines{}, true},
      {"Versions", table(version_rows(group))},
      {"Files", table(file_rows(group)), true},
      {"Seen", seen}};
  std::erase_if(blocks, [](const Block& block) { return block.lines.empty(); });
  return blocks;
}

Lines overview(const Report& report) {
  Lines lines;
  for (const Group& group : report.groups) {
    const findings::Finding& finding = group.first().incident.finding;
    const std::string place = describe_place(finding);
    lines.push_back(fmt::format("{}. {}[{}]{}, {}", &group - report.groups.data() + 1, name(finding.severity),
                                finding.rule, place.empty() ? "" : " " + place, describe_spread(group)));
  }
  return lines;
}

std::string indented(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += (line.empty() ? "" : "  ") + support::printable(line) + "\n";
  return text;
}

bool continues_path(char letter) {
  return formats::is_ptx_name_character(letter) || letter == '.' || letter == '-' || letter == '@' ||
         letter & 0x80;
}

std::string with_short_homes(std::string_view text, std::string_view home) {
  while (home.ends_with('/')) home.remove_suffix(1);
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    size_t length = 0;
    const bool starts_path =
        rest[0] == '/' && (at == 0 || !continues_path(text[at - 1]) || text.substr(0, at).ends_with("-I"));
    if (starts_path && rest.starts_with("/home/")) {
      for (length = 6; length < rest.size() && continues_path(rest[length]);) ++length;
    }
    for (const std::string_view known : {home, std::string_view("/root")}) {
      const bool whole =
          rest.starts_with(known) && (rest.size() == known.size() || !continues_path(rest[known.size()]));
      if (starts_path && whole) length = std::max(length, known.size());
    }
    result += length > 0 ? '~' : rest[0];
    at += std::max<size_t>(length, 1);
  }
  return result;
}

template <class Line>
std::string fenced(const std::vector<Line>& lines, std::string_view home) {
  std::string text;
  for (const Line& line : lines) text += support::printable(with_short_homes(line, home)) + "\n";
  size_t longest = 2;
  size_t run = 0;
  for (const char letter : text) longest = std::max(longest, run = letter == '`' ? run + 1 : 0);
  const std::string fence(longest + 1, '`');
  return fmt::format("{0}text\n{1}{0}\n", fence, text);
}

}  // namespace

std::string to_text(const Report& report) {
  std::string text =
      report.groups.size() > 1 ? describe_whole(report) + "\n" + indented(overview(report)) : "";
  for (const Group& group : report.groups) {
    text += (text.empty() ? "" : "\n") + findings::to_text(group.first().incident.finding);
    for (const Block& block : blocks_of(group, false))
      text += fmt::format("\n{}\n{}", block.heading, indented(block.lines));
  }
  return text;
}

std::string to_markdown(const Report& report, std::string_view home) {
  std::string text = report.groups.size() > 1
                         ? fmt::format("{}:\n\n{}", describe_whole(report), fenced(overview(report), home))
                         : "";
  for (const Group& group : report.groups) {
    const findings::Finding& finding = group.first().incident.finding;
    const std::string cause = findings::to_text(finding);
    text += fmt::format("{}### Rollcage {}: `{}`\n\n{}", text.empty() ? "" : "\n", name(finding.severity),
                        finding.rule, fenced(support::split(cause, '\n'), home));
    for (const Block& block : blocks_of(group, true)) {
      const std::string body = fenced(block.lines, home);
      text += block.folded
                  ? fmt::format("\n<details><summary>{}</summary>\n\n{}\n</details>\n", block.heading, body)
                  : fmt::format("\n**{}**\n\n{}", block.heading, body);
    }
  }
  if (!report.damage.empty()) text += "\n**Could not be read**\n\n" + fenced(report.damage, home);
  return text;
}

}  // namespace rollcage::report
