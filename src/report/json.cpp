#include "findings/json.hpp"

#include <nlohmann/json.hpp>

#include "incident/writer.hpp"
#include "report/report.hpp"

namespace rollcage::report {

std::string to_json(const Report& report) {
  using findings::Json;
  Json groups = Json::array();
  for (const Group& group : report.groups) {
    const incident::Incident& first = group.first().incident;
    Json json = first.finding;
    json["count"] = group.count();
    for (const incident::Stored& stored : group.incidents) {
      json["incidents"].push_back({{"folder", stored.folder},
                                   {"time", stored.incident.time},
                                   {"count", stored.incident.count},
                                   {"process", incident::process_json(stored.incident.process)}});
    }
    for (const incident::Stored& stored : group.consequences) {
      json["consequences"].push_back({{"folder", stored.folder},
                                      {"rule", stored.incident.finding.rule},
                                      {"process", incident::process_json(stored.incident.process)}});
    }
    json["calls"] = incident::calls_json(first);
    json["versions"] = Json::object();
    for (const auto& [name, value] : first.versions) json["versions"][name] = value;
    json["files"] = Json::array();
    for (const auto& file : group.first().attachments) json["files"].push_back(file.name);
    groups.push_back(std::move(json));
  }
  const Json whole = {{"format", 1}, {"findings", groups}, {"damage", report.damage}};
  // In ASCII, so that no character in it means anything to a terminal.
  return whole.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace rollcage::report
