#include "findings/json.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

namespace rollcage::findings {
namespace {

// Addresses are strings because many JSON readers hold numbers as doubles.
uint64_t address_in(const Json& json, const char* key) {
  return std::strtoull(json.value(key, "0").c_str(), nullptr, 16);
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

void to_json(Json& json, const Finding& finding) {
  json = {{"rule", finding.rule}, {"severity", name(finding.severity)}, {"message", finding.message}};
  if (finding.at.headline()) json["at"] = finding.at;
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

void from_json(const Json& json, Finding& finding) {
  finding.rule = json.at("rule").get<std::string>();
  finding.message = json.at("message").get<std::string>();
  const auto severity = json.at("severity").get<std::string>();
  for (const Severity known : {Severity::error, Severity::warning, Severity::repair}) {
    if (name(known) == severity) finding.severity = known;
  }
  finding.at = json.value("at", Site{});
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

std::string dump(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rollcage::findings
