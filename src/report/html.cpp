#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "findings/catalogue.hpp"
#include "findings/text.hpp"
#include "report/facts.hpp"
#include "report/listing.hpp"
#include "report/markup.hpp"
#include "support/text.hpp"

namespace rollcage::report {
namespace {

constexpr char kPage[] = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Rollcage: {}</title>
<style>{}</style>
</head>
<body><main>
{}</main></body>
</html>
)";

constexpr char kLegend[] =
    R"(<p class="legend">Evenly spaced in order, with the time before the finding.<i class="call"></i>call)"
    R"(<i class="launch"></i>launch<i class="object"></i>concerns the object<i class="flight"></i>in flight)"
    R"(<i class="bad"></i>failed or refused)";
constexpr char kCulpritInLegend[] = R"(<i class="culprit"></i>the culprit)";

// Here and below, a parameter called `inner` is markup already; every other text is escaped.
std::string section(std::string_view heading, const std::string& inner) {
  return inner.empty() ? "" : fmt::format("<section><h3>{}</h3>\n{}</section>\n", escaped(heading), inner);
}

std::string folded(std::string_view summary, const std::string& inner) {
  return inner.empty()
             ? ""
             : fmt::format("<details><summary>{}</summary>\n{}</details>\n", escaped(summary), inner);
}

std::string definitions(const Rows& rows) {
  std::string html;
  for (const auto& [name, value] : rows) {
    std::vector<std::string> lines;
    for (const std::string_view line : support::split(value, '\n')) lines.push_back(escaped(line));
    html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", escaped(name), support::join(lines, "\n"));
  }
  return rows.empty() ? "" : "<dl>" + html + "</dl>\n";
}

std::string figures(const std::vector<Listing>& listings) {
  std::string html;
  for (const Listing& listing : listings) {
    html += fmt::format("<figure><figcaption>{}{}{}</figcaption>", escaped(listing.title),
                        listing.note.empty() ? "" : ", ", escaped(listing.note));
    std::string lines;
    size_t number = listing.first;
    for (const std::string& line : listing.lines) {
      lines += fmt::format(R"(<span data-line="{}"{}>{}</span>)", number,
                           number == listing.marked ? R"( class="marked")" : "", escaped(line));
      ++number;
    }
    html += (lines.empty() ? "" : "<pre>" + lines + "</pre>") + "</figure>\n";
  }
  return html;
}

std::string call_table(const History& history, const std::vector<size_t>& chosen) {
  std::string html =
      R"(<div class="wide"><table><tr><th>When</th><th>Thread</th><th>Call</th><th>Result</th><th>From</th></tr>)";
  for (const size_t index : chosen) {
    const incident::PastCall& call = history.calls()[index];
    const std::string_view part = history.remark(index);
    html += fmt::format("\n<tr{}><td>{}</td><td>{}</td><td>{}{}</td><td>{}</td><td>{}</td></tr>",
                        history.culprit() == index ? R"( class="culprit")"
                        : succeeded(call)          ? ""
                                                   : R"( class="marked")",
                        describe_age(call), call.thread, escaped(describe_call(call)),
                        part.empty() ? "" : fmt::format(" <em>{}</em>", part), escaped(call.result),
                        escaped(describe_site(call.at)));
  }
  return html + "</table></div>\n";
}

std::string calls_html(const incident::Incident& incident) {
  if (incident.calls.empty()) return {};
  const History history(incident);
  const std::vector<size_t> notable = history.notable(6);
  std::vector<size_t> all(incident.calls.size());
  std::iota(all.begin(), all.end(), 0);
  return fmt::format(
      R"(<div class="wide">{}</div>{}{}</p>{}{})", timeline_svg(history), kLegend,
      history.culprit() ? kCulpritInLegend : "", call_table(history, notable),
      notable == all ? "" : folded(fmt::format("All {} calls", all.size()), call_table(history, all)));
}

std::string badge(const findings::Finding& finding) {
  return fmt::format(R"(<span class="badge {0}">{0}: {1}</span>)", name(finding.severity),
                     escaped(finding.rule));
}

std::string cause_html(const Group& group, std::string_view heading_tag) {
  const incident::Incident& incident = group.first().incident;
  const findings::Finding& finding = incident.finding;
  Rows rows;
  if (finding.at.headline() && !finding.find(findings::Detail::Kind::noticed))
    rows.emplace_back("at", support::printable(describe(finding.at)));
  for (const findings::Detail& detail : finding.details) rows.emplace_back(detail.label, describe(detail));
  if (!finding.outcome.empty()) rows.emplace_back("outcome", finding.outcome);
  const findings::Rule* rule = findings::find_rule(finding.rule);
  return fmt::format(
      R"(<header>{0} <span class="soft">{1}, {2}{3}</span><{4}>{5}</{4}></header>)"
      "\n{6}{7}{8}",
      badge(finding), escaped(describe_spread(group)), group.count() > 1 ? "first at " : "",
      describe_time(incident.time), heading_tag, escaped(finding.message), definitions(rows),
      finding.help.empty()
          ? ""
          : fmt::format(R"(<p class="help"><strong>What to do:</strong> {}.</p>)", escaped(finding.help)),
      rule ? folded("About this rule", "<p>" + escaped(rule->explanation) + "</p>") : "");
}

std::string article(const Group& group, size_t number, std::string_view heading_tag) {
  const incident::Incident& incident = group.first().incident;
  const auto& culprit = incident.finding.culprit;
  const std::string parts[] = {
      cause_html(group, heading_tag),
      section("Ranks", rank_chart(incident.finding.chart)),
      section("Consequences", definitions(consequence_rows(group))),
      section("Memory over time", memory_plot(incident.finding)),
      section("Source",
              figures(source_listings(incident)) +
                  folded("Stack of the culprit", definitions(culprit ? stack_rows(culprit->at) : Rows{})) +
                  folded("Stack", definitions(stack_rows(incident.finding.at)))),
      section("Calls", calls_html(incident)),
      section("Device code", definitions(compile_rows(group)) + figures(code_listings(group, 41))),
      section("Versions", definitions(version_rows(group))),
      section("Files", definitions(file_rows(group))),
      section("Seen", definitions(occurrence_rows(group, true)))};
  return fmt::format("<article id=\"problem-{}\" class=\"{}\">\n{}</article>\n", number,
                     name(incident.finding.severity),
                     std::accumulate(std::begin(parts), std::end(parts), std::string()));
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : support::printable(text)) {
    switch (letter) {
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case '&': html += "&amp;"; break;
      case '"': html += "&quot;"; break;
      default: html += letter;
    }
  }
  return html;
}

std::string to_html(const Report& report) {
  const bool several = report.groups.size() > 1;
  std::string contents;
  std::string articles;
  size_t number = 0;
  for (const Group& group : report.groups) {
    const findings::Finding& finding = group.first().incident.finding;
    articles += article(group, ++number, several ? "h2" : "h1");
    contents +=
        fmt::format(R"(<li><p>{} <a href="#problem-{}">{}</a><br><span class="soft">{} {}</span></p></li>)",
                    badge(finding), number, escaped(finding.message), escaped(describe_spread(group)),
                    escaped(describe_place(finding)));
  }
  Rows damage;
  for (const std::string& text : report.damage) damage.emplace_back("", text);
  const std::string title =
      several ? describe_whole(report) : escaped(report.groups.at(0).first().incident.finding.rule);
  const std::string opening =
      several ? fmt::format("<nav><h1>{}</h1><ol>{}</ol></nav>\n", title, contents) : "";
  return fmt::format(kPage, title, kStyleSheet,
                     opening + articles + section("Could not be read", definitions(damage)));
}

}  // namespace rollcage::report
