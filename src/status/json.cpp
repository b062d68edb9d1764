#include "findings/json.hpp"

#include <nlohmann/json.hpp>

#include "diagnose/job/phrases.hpp"
#include "status/status.hpp"

namespace rollcage::status {
namespace {

using findings::Json;

Json notes_json(const std::vector<diagnose::job::Note>& notes, const char* name) {
  Json list = Json::array();
  for (const auto& [text, at] : notes) list.push_back({{name, text}, {"at", at}});
  return list;
}

Json process_json(const View& view) {
  Json json = {{"pid", view.pid}, {"host", view.host}, {"program", view.program}};
  if (view.rank && !view.is_helper) json["rank"] = *view.rank;
  json["state"] = view.has_ended() ? "ended" : view.state == View::State::stopped ? "stopped" : "running";
  json["threads"] = Json::array();
  for (const diagnose::job::Thread& thread : view.threads) {
    Json& entry =
        json["threads"].emplace_back(Json{{"id", thread.id}, {"name", thread.name}, {"at", thread.at}});
    if (!thread.call.empty())
      entry.update({{"call", thread.call}, {"seconds", thread.seconds}, {"compiles", thread.compiles}});
  }
  if (view.gpu_doubt.empty())
    json["gpu"] = {{"running", notes_json(view.running, "kernel")}, {"queued", view.queued}};
  const auto* channel = view.latest_channel();
  if (const auto* call = channel ? view.call_at(*channel, channel->count - 1) : nullptr) {
    json["collective"] = {{"call", describe(*call)},
                          {"number", channel->count - !channel->is_transfer()},
                          {"seconds", channel->age},
                          {"at", call->at}};
  }
  json["memory"] = Json::array();
  for (const auto& [bytes, blocks, at] : view.memory)
    json["memory"].push_back({{"bytes", bytes}, {"blocks", blocks}, {"at", at}});
  json["findings"] = notes_json(view.findings, "summary");
  return json;
}

}  // namespace

std::string to_json(const Status& status) {
  Json jobs = Json::array();
  for (const Launch& launch : status.launches) {
    Json& json = jobs.emplace_back(Json{{"verdicts", Json::array()}, {"processes", Json::array()}});
    for (const diagnose::job::Verdict& verdict : launch.verdicts) json["verdicts"].push_back(verdict.finding);
    for (const View& view : launch.views) json["processes"].push_back(process_json(view));
  }
  const Json whole = {{"format", 1}, {"jobs", jobs}, {"silent", status.silent}};
  // In ASCII, so that no character in it means anything to a terminal.
  return whole.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace rollcage::status
