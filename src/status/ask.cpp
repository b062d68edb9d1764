#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

#include "diagnose/job/shared_folder.hpp"
#include "status/status.hpp"
#include "support/process.hpp"
#include "support/supervisor_link.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::status {
namespace {

namespace fs = std::filesystem;
namespace job = diagnose::job;

constexpr double kSecondsOfPatience = 2;

int pid_of(const std::string& supervisor) {
  return std::atoi(supervisor.c_str() + support::kListenerPrefix.size());
}

std::set<std::string> local_supervisors() {
  std::set<std::string> names;
  const auto table = support::read_file("/proc/net/unix");
  for (const std::string_view line : support::split(table ? std::string_view(*table) : "", '\n')) {
    if (const size_t mark = line.find(" @" + std::string(support::kListenerPrefix)); mark != line.npos)
      names.emplace(line.substr(mark + 2));
  }
  return names;
}

struct Answers {
  Status status() && { return {sort_into_launches(std::move(views)), std::move(silent)}; }

  std::vector<View> views;
  std::vector<int> silent;
};

// Another user's supervisor hangs up. With a `folder`, only those that have it for their incidents count.
Answers ask(const std::set<std::string>& supervisors, const fs::path& folder = {}) {
  struct Question {
    int pid;
    support::Descriptor file;
    support::Descriptor connection;
  };
  std::vector<Question> questions;
  for (const std::string& name : supervisors) {
    support::Descriptor file(memfd_create("status", MFD_CLOEXEC));
    const int number = file.get();
    if (auto connection = support::send_request_to(name, support::Request::status, "", {&number, 1}))
      questions.push_back({pid_of(name), std::move(file), std::move(connection)});
  }
  Answers answers;
  uint64_t last_news = support::ticks();
  for (const auto& [pid, file, connection] : questions) {
    const double left = std::max(0.0, kSecondsOfPatience - support::seconds_since(last_news));
    const auto out = support::await_packet(connection, static_cast<int>(1000 * left) + 1);
    if (!out && support::seconds_since(last_news) >= kSecondsOfPatience) answers.silent.push_back(pid);
    if (!out) continue;
    last_news = support::ticks();
    if (std::error_code ignored; !folder.empty() && fs::weakly_canonical(*out, ignored) / "" != folder / "")
      continue;
    lseek(file.get(), 0, SEEK_SET);
    const auto bytes = support::read_all(file.get());
    std::ranges::move(job::views_from(bytes ? *bytes : ""), std::back_inserter(answers.views));
  }
  return answers;
}

bool descends_from(int pid, int ancestor) {
  while (pid > 0 && pid != ancestor) pid = support::parent_of(pid);
  return pid > 0;
}

bool has_every_rank(const std::vector<View>& views) {
  return std::ranges::any_of(views, std::not_fn(&View::has_ended)) &&
         std::ranges::all_of(job::find_jobs(views), &job::Job::is_complete);
}

void ask_other_hosts(const fs::path& out, std::vector<View>& views) {
  constexpr unsigned kMicrosecondsBetweenLooks = 20'000;
  std::error_code ignored;
  const bool existed = fs::exists(out, ignored);
  job::SharedFolder folder(out, "status");
  auto round = folder.ask();
  if (!round) round = (folder.new_questions(), folder.ask());
  if (!round) return;
  for (uint64_t last_news = support::ticks(); support::seconds_since(last_news) < kSecondsOfPatience;) {
    usleep(kMicrosecondsBetweenLooks);
    if (!folder.collect(*round, views)) continue;
    last_news = support::ticks();
    const auto is_member = [](const View& view) { return !view.channels.empty() && !view.has_ended(); };
    if (std::ranges::any_of(views, is_member) && has_every_rank(views)) break;
  }
  folder.close(*round, "");
  if (existed || !views.empty()) return;
  folder.remove();
  fs::remove(out, ignored);
}

}  // namespace

Status of_host() {
  return ask(local_supervisors()).status();
}

Status of_process(int pid) {
  std::set<std::string> related = local_supervisors();
  std::erase_if(related, [&](const std::string& name) {
    return !descends_from(pid, pid_of(name)) && !descends_from(pid_of(name), pid);
  });
  Answers answers = ask(related);
  if (answers.views.empty() || has_every_rank(answers.views)) return std::move(answers).status();
  Status status{of_host().launches};
  std::erase_if(status.launches, [&](const Launch& launch) {
    return std::ranges::none_of(launch.views,
                                [&](const View& view) { return related.contains(view.supervisor); });
  });
  return status;
}

Status of_folder(const std::string& folder) {
  std::error_code ignored;
  const fs::path out = fs::weakly_canonical(fs::absolute(folder, ignored), ignored);
  Answers answers = ask(local_supervisors(), out);
  const auto may_have_peers = [](const View& view) {
    return view.rank && view.channels.empty() && !view.is_helper;
  };
  const bool is_all = has_every_rank(answers.views) && std::ranges::none_of(answers.views, may_have_peers);
  if (!is_all && fs::is_directory(out.parent_path(), ignored)) ask_other_hosts(out, answers.views);
  return std::move(answers).status();
}

}  // namespace rollcage::status
