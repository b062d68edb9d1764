#include "incident/reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "findings/json.hpp"
#include "formats/json_file.hpp"
#include "incident/untyped.hpp"
#include "support/file.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::incident {
namespace {

namespace fs = std::filesystem;
using findings::Json;
using support::Error;

constexpr std::string_view kOwnFiles[] = {"finding.json", "calls.json", "versions.json"};

bool holds_incident(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(
      kOwnFiles, [&](auto name) { return fs::exists(fs::symlink_status(folder / name, ignored)); });
}

// Hands the file's JSON to `take`, which may throw as Json does.
support::Result<> read_json(const std::string& path,
                            const std::function<support::Result<>(const Json&)>& take) {
  const auto json = formats::read_json_file(path, {"format", "count", "pid", "rank", "thread", "line"});
  if (!json) return json.error();
  try {
    return take(*json);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return Error{fmt::format("{} is damaged: {}", path, what.substr(what.find(' ') + 1))};
  }
}

std::string plain_value(const Json& json) {
  return json.is_string() ? json.get<std::string>() : json.is_null() ? "" : json.dump();
}

recorder::NamedValues named_values(const Json& json) {
  recorder::NamedValues values;
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>())
    values.emplace_back(name, plain_value(value));
  return values;
}

support::Result<> take_finding(const Json& json, Stored& stored) {
  if (const auto format = json.at("format").get<int64_t>(); format != kFormat) {
    return Error{fmt::format("{} has incident format {}, and this Rollcage ({}) reads format {}{}",
                             stored.folder, format, ROLLCAGE_VERSION, kFormat,
                             format > kFormat ? "; open it with a newer one" : "")};
  }
  Incident& incident = stored.incident;
  incident.finding = json.get<findings::Finding>();
  if (const auto typed = json.find("typed"); typed != json.end()) {
    read_typed_fields(*typed, incident.finding);
    stored.releasing_calls = typed->value("releasing_calls", std::set<std::string>());
  } else {
    infer_typed_fields(incident.finding);
  }
  // It becomes part of headings and of a folder's name.
  const std::string& rule = incident.finding.rule;
  if (rule.empty() || rule.size() > 64 ||
      rule.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != rule.npos)
    return Error{stored.folder + "/finding.json is damaged: its rule is not a rule's id"};
  if (json.at("severity").get<std::string>() != name(incident.finding.severity))
    return Error{stored.folder + "/finding.json is damaged: its severity is not error, warning or repair"};
  constexpr double kFarFuture = 1e11;
  incident.time = std::clamp(json.value("time", 0.0), 0.0, kFarFuture);
  incident.count = json.value("count", uint64_t{1});
  const Json process = json.value("process", Json::object());
  incident.process = {process.value("pid", 0), process.value("host", ""), process.value("program", "")};
  if (const Json rank = process.value("rank", Json()); !rank.is_null())
    incident.process.rank = rank.get<int>();
  incident.process.test = process.value("test", "");
  incident.cause = json.value("cause", "");
  return {};
}

PastCall past_call(const Json& json) {
  PastCall call{.seconds_before = json.value("seconds_before", 0.0),
                .duration = json.value("duration", 0.0),
                .thread = json.value("thread", 0),
                .name = json.at("call").get<std::string>(),
                .kernel = json.value("kernel", ""),
                .short_kernel = json.value("short_kernel", ""),
                .arguments = named_values(json.value("arguments", Json::object())),
                .stream = std::strtoull(json.value("stream", "0").c_str(), nullptr, 16),
                .result = json.value("result", "ok"),
                .count = json.value("count", uint64_t{1}),
                .culprit = json.value("culprit", false)};
  if (json.contains("at")) {
    auto frame = json.at("at").get<findings::Frame>();
    (frame.module.empty() ? call.at.python : call.at.native).push_back(std::move(frame));
  }
  return call;
}

std::vector<fs::directory_entry> entries_of(const fs::path& folder, std::error_code& error) {
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
       at.increment(error))
    entries.push_back(*at);
  std::ranges::sort(entries);
  return entries;
}

void collect_incidents(const fs::path& folder, int depth, std::vector<std::string>& found,
                       std::error_code& error) {
  if (holds_incident(folder)) return found.push_back(folder);
  if (depth == 0) return;
  for (const fs::directory_entry& entry : entries_of(folder, error)) {
    std::error_code ignored;
    if (entry.is_directory(ignored) && !entry.path().filename().native().starts_with('.'))
      collect_incidents(entry.path(), depth - 1, found, ignored);
  }
}

std::string folder_of(std::string path) {
  if (support::file_name(path) == "finding.json") path.resize(path.size() - support::file_name(path).size());
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path.empty() ? "." : path;
}

// The command that unpacks the file; null if it is no archive.
const char* unpacker_of(const fs::path& file) {
  struct Mark {
    size_t offset;
    std::string_view bytes;
    const char* unpacker;
  };
  static constexpr Mark kMarks[] = {{0, "PK\3\4", "unzip"},
                                    {0, "7z\xbc\xaf", "7z x"},
                                    {257, "ustar", "tar -xf"},
                                    {0, "\x1f\x8b", "tar -xf"},
                                    {0, "\3757zXZ", "tar -xf"},
                                    {0, "BZh", "tar -xf"},
                                    {0, "\x28\xb5\x2f\xfd", "tar -xf"}};
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return nullptr;
  std::string start(512, '\0');
  const support::Descriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (::read(opened.get(), start.data(), start.size()) <= 0) return nullptr;
  for (const Mark& mark : kMarks) {
    if (start.compare(mark.offset, mark.bytes.size(), mark.bytes) == 0) return mark.unpacker;
  }
  return nullptr;
}

}  // namespace

std::optional<Error> needs_unpacking(const std::string& path) {
  std::error_code error;
  std::vector<fs::path> files{path};
  // In a folder the name must fit too, since many a document is a zip file inside.
  for (const fs::directory_entry& entry : entries_of(path, error)) {
    if (support::is_among(entry.path().extension().native(), ".zip .ZIP .tar .tgz .gz .xz .bz2 .zst .7z"))
      files.push_back(entry.path());
  }
  for (const fs::path& file : files) {
    if (const char* unpacker = unpacker_of(file)) {
      return Error{fmt::format("{} is an archive: unpack it ({}), and name the folder that comes out",
                               file.native(), unpacker)};
    }
  }
  return std::nullopt;
}

bool Stored::has(std::string_view attachment) const {
  return std::ranges::count(attachments, attachment, &Attachment::name) > 0;
}

support::Result<Stored> read_finding(const std::string& folder) {
  Stored stored{folder};
  const auto taken =
      read_json(folder + "/finding.json", [&](const Json& json) { return take_finding(json, stored); });
  if (!taken) return taken.error();
  return stored;
}

support::Result<Stored> read(const std::string& path) {
  Stored stored{folder_of(path)};
  if (auto packed = holds_incident(stored.folder) ? std::nullopt : needs_unpacking(stored.folder))
    return *packed;
  std::error_code error;
  const std::vector<fs::directory_entry> entries = entries_of(stored.folder, error);
  if (error)
    return Error{fmt::format("cannot open the incident folder {}: {}", stored.folder, error.message())};
  if (!holds_incident(stored.folder))
    return Error{stored.folder + " is not an incident: it has no finding.json"};
  auto finding = read_finding(stored.folder);
  if (!finding) return finding;
  stored = std::move(*finding);
  const auto calls = read_json(stored.folder + "/calls.json", [&](const Json& json) {
    for (const Json& call : json.get_ref<const Json::array_t&>())
      stored.incident.calls.push_back(past_call(call));
    return support::Result<>();
  });
  for (PastCall& call : stored.incident.calls) {
    if (stored.releasing_calls) {
      call.releases = stored.releasing_calls->contains(call.name);
    } else {
      infer_typed_fields(call);
    }
  }
  const auto versions = read_json(stored.folder + "/versions.json", [&](const Json& json) {
    stored.incident.versions = named_values(json);
    return support::Result<>();
  });
  if (!calls) stored.damage.push_back(calls.error().message);
  if (!versions) stored.damage.push_back(versions.error().message);
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    if (fs::is_regular_file(entry.symlink_status(error)) && std::ranges::count(kOwnFiles, name) == 0)
      stored.attachments.push_back({name, entry.file_size(error)});
  }
  return stored;
}

support::Result<std::vector<std::string>> find_incidents(const std::string& path) {
  constexpr int kDepth = 3;  // enough for reports gathered from several machines
  std::vector<std::string> found;
  std::error_code error;
  collect_incidents(folder_of(path), kDepth, found, error);
  if (auto packed = found.empty() ? needs_unpacking(folder_of(path)) : std::nullopt) return *packed;
  if (error) return Error{fmt::format("cannot open the folder {}: {}", path, error.message())};
  if (found.empty()) return Error{"there is no incident in " + path};
  return found;
}

}  // namespace rollcage::incident
