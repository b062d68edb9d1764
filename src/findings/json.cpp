#include "findings/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <span>

namespace rollcage::findings {
namespace {

// Addresses are strings because many JSON readers hold numbers as doubles.
uint64_t address_in(const Json& json, const char* key) {
  return std::strtoull(json.value(key, "0").c_str(), nullptr, 16);
}

// These are stored, in the order of their enums. A name that is not among them reads as the first.
constexpr std::string_view kDetailKinds[] = {"evidence",  "kernel",  "created",    "ended",  "crash-site",
                                             "of-inputs", "reduced", "background", "noticed"};
constexpr std::string_view kCellStates[] = {"not-made", "agreed", "held-up", "at-fault"};
constexpr std::string_view kFailureKinds[] = {"none", "crashed", "rejected", "timed-out", "out-of-memory"};

template <class Kind>
Kind kind_in(const Json& json, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, json.value("kind", ""));
  return static_cast<Kind>(found == names.end() ? 0 : found - names.begin());
}

}  // namespace

void to_json(Json& json, const Frame& frame) {
  json = {{"function", frame.function}, {"file", frame.file}, {"line", frame.line}, {"user", frame.user}};
  if (frame.module.empty()) return;
  json["module"] = frame.module;
  json["offset"] = fmt::format("{:#x}", frame.offset);
}

void to_json(Json& json, const Site& site) {
  json = {{"python", site.python}, {"native", site.native}};
}

void to_json(Json& json, const Culprit& culprit) {
  json = {{"at", culprit.at}};
  if (!culprit.kernel.empty()) json["kernel"] = culprit.kernel;
  if (culprit.address) json["address"] = fmt::format("{:#x}", *culprit.address);
  if (!culprit.access.empty()) json["access"] = culprit.access;
  if (culprit.rank) json["rank"] = *culprit.rank;
}

void to_json(Json& json, const Finding& finding) {
  json = {{"rule", finding.rule}, {"severity", name(finding.severity)}, {"message", finding.message}};
  if (finding.at.headline()) json["at"] = finding.at;
  if (finding.culprit) json["culprit"] = *finding.culprit;
  Json& details = json["details"] = Json::array();
  for (const Detail& detail : finding.details) {
    details.push_back({{"label", detail.label}, {"text", detail.text}});
    if (detail.site.headline()) details.back()["at"] = detail.site;
  }
  json["outcome"] = finding.outcome;
  json["help"] = finding.help;
  if (finding.object) json["object"] = fmt::format("{:#x}", finding.object);
}

void from_json(const Json& json, Frame& frame) {
  frame = {json.value("function", ""), json.value("file", ""),     json.value("line", 0),
           json.value("module", ""),   address_in(json, "offset"), json.value("user", false)};
}

void from_json(const Json& json, Site& site) {
  site.python = json.value("python", std::vector<Frame>{});
  site.native = json.value("native", std::vector<Frame>{});
}

void from_json(const Json& json, Culprit& culprit) {
  culprit.at = json.value("at", Site{});
  culprit.kernel = json.value("kernel", "");
  if (json.contains("address")) culprit.address = address_in(json, "address");
  culprit.access = json.value("access", "");
  if (json.contains("rank")) culprit.rank = json.at("rank").get<int>();
}

void from_json(const Json& json, Finding& finding) {
  finding.rule = json.at("rule").get<std::string>();
  finding.message = json.at("message").get<std::string>();
  const auto severity = json.at("severity").get<std::string>();
  for (const Severity known : {Severity::error, Severity::warning, Severity::repair}) {
    if (name(known) == severity) finding.severity = known;
  }
  finding.at = json.value("at", Site{});
  if (json.contains("culprit")) finding.culprit = json.at("culprit").get<Culprit>();
  if (const auto details = json.find("details"); details != json.end()) {
    for (const Json& detail : *details) {
      finding.details.push_back(
          {detail.value("label", ""), detail.value("text", ""), detail.value("at", Site{})});
    }
  }
  finding.outcome = json.value("outcome", "");
  finding.help = json.value("help", "");
  finding.object = address_in(json, "object");
}

Json typed_fields(const Finding& finding) {
  Json json = {{"details", Json::array()}};
  for (const Detail& detail : finding.details) {
    Json& entry =
        json["details"].emplace_back(Json{{"kind", kDetailKinds[static_cast<size_t>(detail.kind)]}});
    if (!detail.call.empty()) entry["call"] = detail.call;
    if (!detail.history.empty()) entry["history"] = detail.history;
  }
  for (const RankChart::Row& row : finding.chart.rows) {
    Json& stored = json["chart"]["rows"].emplace_back(Json{{"ranks", row.ranks}, {"cells", Json::array()}});
    for (const RankChart::Cell& cell : row.cells)
      stored["cells"].push_back(
          {{"kind", kCellStates[static_cast<size_t>(cell.state)]}, {"text", cell.text}});
    json["chart"]["first"] = finding.chart.first;
  }
  if (finding.history_seconds != 0) json["history_seconds"] = finding.history_seconds;
  if (const Failure& failure = finding.failure; failure.kind != Failure::Kind::none) {
    json["failure"] = {{"kind", kFailureKinds[static_cast<size_t>(failure.kind)]},
                       {"cause", failure.cause},
                       {"seconds", failure.seconds},
                       {"bytes", failure.bytes}};
  }
  return json;
}

void read_typed_fields(const Json& json, Finding& finding) {
  const Json& details = json.at("details");
  for (size_t index = 0; index < finding.details.size() && index < details.size(); ++index) {
    finding.details[index].kind = kind_in<Detail::Kind>(details.at(index), kDetailKinds);
    finding.details[index].call = details.at(index).value("call", "");
    finding.details[index].history = details.at(index).value("history", std::vector<uint64_t>());
  }
  if (const auto chart = json.find("chart"); chart != json.end()) {
    finding.chart.first = chart->at("first");
    for (const Json& stored : chart->at("rows")) {
      RankChart::Row& row = finding.chart.rows.emplace_back(RankChart::Row{stored.at("ranks")});
      for (const Json& cell : stored.at("cells"))
        row.cells.push_back({kind_in<RankChart::Cell::State>(cell, kCellStates), cell.at("text")});
    }
  }
  finding.history_seconds = json.value("history_seconds", 0.0);
  if (const auto failure = json.find("failure"); failure != json.end()) {
    finding.failure = {kind_in<Failure::Kind>(*failure, kFailureKinds), failure->value("cause", ""),
                       failure->value("seconds", 0.0), failure->value("bytes", uint64_t{0})};
  }
}

std::string dump(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rollcage::findings
