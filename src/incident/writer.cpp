#include "incident/writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "findings/json.hpp"
#include "findings/text.hpp"
#include "incident/room.hpp"
#include "support/file.hpp"

namespace rollcage::incident {
namespace {

using findings::Json;

constexpr int kPatienceMilliseconds = 1000;

Json object_of(const recorder::NamedValues& values) {
  Json json = Json::object();
  for (const auto& [name, value] : values) json[name] = value;
  return json;
}

double to_microsecond(double seconds) {
  return std::round(seconds * 1e6) / 1e6;
}

Json finding_json(const Incident& incident) {
  Json json = {{"format", kFormat}};
  json.update(Json(incident.finding));
  json["count"] = incident.count;
  json["time"] = to_microsecond(incident.time);
  json["process"] = process_json(incident.process);
  if (!incident.cause.empty()) json["cause"] = incident.cause;
  std::set<std::string> releasing;
  for (const PastCall& call : incident.calls) {
    if (call.releases) releasing.insert(call.name);
  }
  json["typed"] = typed_fields(incident.finding);
  json["typed"]["releasing_calls"] = releasing;
  return json;
}

std::string folder_name(const Incident& incident) {
  const auto seconds = static_cast<time_t>(incident.time);
  tm local{};
  char stamp[32];
  strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&seconds, &local));
  return fmt::format("{}-{}-{}", stamp, incident.process.pid, incident.finding.rule);
}

support::Result<std::string> fill_and_name(const Incident& incident, const std::string& draft,
                                           const std::string& out) {
  // finding.json is last, so that not even a draft has one without the rest.
  const File own_files[] = {{"calls.json", findings::dump(calls_json(incident))},
                            {"versions.json", findings::dump(object_of(incident.versions))},
                            {"finding.json", findings::dump(finding_json(incident))}};
  for (const auto files : {std::span<const File>(incident.files), std::span<const File>(own_files)}) {
    for (const File& file : files) {
      const auto written = support::write_file(draft + "/" + file.name, file.bytes);
      if (!written) return written.error();
    }
  }
  return support::rename_folder_aside(draft, out + "/" + folder_name(incident));
}

support::Result<> change_finding(const std::string& folder, const std::function<void(Json&)>& change) {
  const support::Descriptor whole(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  const support::FileLock lock(whole.get(), kPatienceMilliseconds);
  const std::string path = folder + "/finding.json";
  const auto text = support::read_file(path);
  if (!text) return text.error();
  Json json = Json::parse(*text, nullptr, false);
  if (!json.is_object() || !json["count"].is_number_unsigned()) return support::Error{path + " is damaged"};
  change(json);
  return support::write_file(path, findings::dump(json));
}

}  // namespace

Json process_json(const Process& process) {
  Json json = {{"pid", process.pid}, {"host", process.host}, {"program", process.program}};
  if (process.rank) json["rank"] = *process.rank;
  if (!process.test.empty()) json["test"] = process.test;
  return json;
}

Json calls_json(const Incident& incident) {
  Json calls = Json::array();
  for (const PastCall& call : incident.calls) {
    Json json = {{"call", call.name},     {"arguments", object_of(call.arguments)},
                 {"result", call.result}, {"thread", call.thread},
                 {"count", call.count},   {"seconds_before", to_microsecond(call.seconds_before)}};
    if (call.duration > 0) json["duration"] = to_microsecond(call.duration);
    if (!call.kernel.empty()) json["kernel"] = call.kernel;
    if (!call.short_kernel.empty()) json["short_kernel"] = call.short_kernel;
    if (call.stream) json["stream"] = fmt::format("{:#x}", call.stream);
    if (const findings::Frame* frame = call.at.headline()) json["at"] = *frame;
    if (call.culprit) json["culprit"] = true;
    calls.push_back(std::move(json));
  }
  return calls;
}

support::Result<std::string> write(const Incident& incident, const std::string& out) {
  if (const auto made = support::make_private_folders(out); !made) return made.error();
  // Processes of one job come to the same warning at the same moment.
  const bool may_repeat = incident.finding.severity != findings::Severity::error;
  const support::Descriptor whole(may_repeat ? open(out.c_str(), O_RDONLY | O_CLOEXEC) : -1);
  const support::FileLock lock(whole.get(), kPatienceMilliseconds);
  const Room room(out);
  if (const auto earlier =
          incident.is_of_job || !incident.cause.empty() ? std::nullopt : room.find_repeat(incident);
      earlier && add_to_count(*earlier, incident.count))
    return *earlier;
  if (const auto free = room.check(incident.finding.severity); !free) return free.error();
  std::string draft = out + "/" + kDraftPrefix + "XXXXXX";
  if (!mkdtemp(draft.data())) return support::system_error("cannot write in " + out);
  auto folder = fill_and_name(incident, draft, out);
  std::error_code ignored;
  if (!folder) std::filesystem::remove_all(draft, ignored);
  if (folder) room.hide_from_git();
  return folder;
}

std::string publish(const Incident& incident, const std::string& out) {
  static std::atomic_flag said;
  static int folded_left = 4;  // only the supervisor has such
  const auto folder = write(incident, out);
  if (incident.cause.empty() || !folder) {
    support::tell_user(findings::for_stream(STDERR_FILENO, incident.finding, folder ? *folder : ""));
  } else if (folded_left > 0) {
    support::notice(
        --folded_left == 0
            ? "more followed from it; `rollcage report` lists them"
            : "and so " + (incident.process.rank ? fmt::format("on rank {}, ", *incident.process.rank) : "") +
                  findings::summary(incident.finding));
  }
  if (!folder && !said.test_and_set())
    support::notice("the incident was not stored: " + folder.error().message);
  return folder ? *folder : "";
}

support::Result<> add_to_count(const std::string& folder, uint64_t repeats) {
  return change_finding(folder, [&](Json& json) { json["count"] = json["count"].get<uint64_t>() + repeats; });
}

support::Result<> make_error(const std::string& folder, const std::string& outcome) {
  return change_finding(folder, [&](Json& json) {
    json["severity"] = name(findings::Severity::error);
    json["outcome"] = outcome;
  });
}

}  // namespace rollcage::incident
