#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "cli/input.hpp"
#include "cli/rerun.hpp"
#include "formats/limits.hpp"
#include "reduce/command.hpp"
#include "reduce/reduced_incident.hpp"
#include "support/file.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::cli {
namespace {

using reduce::Language;
using reduce::Specimen;

// What -o receives: of several inputs, the largest text.
std::string_view main_input(const Specimen& specimen) {
  const auto rank = [](const reduce::Part& part) {
    const bool input =
        part.present && part.language != Language::option && part.language != Language::file_name;
    return std::tuple(input, !part.optional, part.language != Language::binary, part.text.size());
  };
  return specimen.empty() ? std::string_view() : std::ranges::max_element(specimen, {}, rank)->text;
}

// Shows progress, keeps the best so far in the output file, and sums up.
class ReductionRun {
 public:
  explicit ReductionRun(const RerunRequest& request)
      : request_(request), output_(request.output.empty() ? "" : support::absolute_path(request.output)) {}

  support::Result<reduce::Reduction> run(reduce::Request work) {
    work.jobs = request_.jobs ? request_.jobs : reduce::usable_cores();
    work.any_site = request_.any_site;
    work.trial.cancelled = [this] { return interruption() || unwritable_; };
    work.began = [&](const reduce::Failure& failure, int failed, int runs) {
      const bool slow = failure.kind == reduce::Failure::Kind::timed_out;
      print_row("input", reduce::extent_of(work.specimen).text());
      print_row("keeping", fmt::format("{}{}, in {} of {} runs", failure.describe(),
                                       slow ? fmt::format(" of {:g} s (--timeout)", work.trial.seconds) : "",
                                       failed, runs));
      save(work.specimen);
    };
    work.observer = [this](const reduce::Search& search, bool improved) {
      if (improved) save(search.best());
      show_progress(search);
    };
    auto reduction = reduce::reduce(work);
    if (terminal_) (void)support::write_all(STDERR_FILENO, "\r\x1b[K");
    if (!saved_) return saved_.error();
    if (reduction) sum_up(*reduction);
    return reduction;
  }

 private:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  void save(const Specimen& specimen) {
    if (!output_.empty() && saved_) saved_ = support::write_file(output_, main_input(specimen), 0666);
    unwritable_ = !saved_;
  }

  void show_progress(const reduce::Search& search) {
    if (seconds() < next_shown_) return;
    next_shown_ = seconds() + (terminal_ ? 0.1 : 5);
    const std::string line = fmt::format(
        "{:<11} {} after {} runs; trying {}", fmt::format("{:.0f} s", seconds()),
        reduce::extent_of(search.best()).text(), support::with_commas(search.runs()), search.activity);
    (void)support::write_all(STDERR_FILENO, terminal_ ? "\r\x1b[K" + line : line + "\n");
  }

  void sum_up(const reduce::Reduction& reduction) const {
    if (!reduction.unfinished.empty())
      print_row("stopped", reduction.unfinished + "; this is the best so far");
    print_row("result", fmt::format("{}, after {} run{} in {}", reduce::extent_of(reduction.specimen).text(),
                                    support::with_commas(reduction.runs), reduction.runs == 1 ? "" : "s",
                                    support::describe_duration(seconds())));
    if (reduction.checks > 0)
      print_row("checked", fmt::format("fails in the same way in {} of {} runs", reduction.checks_failed,
                                       reduction.checks));
    print_row("depends on", support::join(reduction.depends_on, "\n"));
    print_row("written", request_.output);
  }

  const RerunRequest& request_;
  const std::string output_;
  const bool terminal_ = isatty(STDERR_FILENO);
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double next_shown_ = 0;
  support::Result<> saved_;
  std::atomic<bool> unwritable_ = false;
};

int status_after(const support::Result<reduce::Reduction>& reduction) {
  if (!reduction) support::notice(reduction.error().message);
  return interruption() ? interruption() : reduction && reduction->unfinished.empty() ? 0 : kUnusable;
}

int reduce_file(const RerunRequest& request) {
  const auto has_mark = [](const std::string& word) { return word.find("{}") != word.npos; };
  if (request.output.empty()) return unusable({"reducing a file needs -o FILE for the result"});
  if (!request.library.empty()) return unusable({"--library is for an incident, not for a command"});
  if (std::ranges::none_of(request.command, has_mark))
    return unusable({"the command needs {} where the file's path goes"});
  const auto text = read_input(request.path, formats::size_limit);
  if (!text) return unusable(text.error());
  const Language language = reduce::language_of(*text);
  if (language == Language::binary)
    return unusable({request.path + " is binary; only PTX, NVVM IR and other UTF-8 text can be reduced"});
  if (const auto within = formats::check_limits(*text); !within)
    return unusable({request.path + ": " + within.error().message});
  if (language == Language::source) {
    // The copies are elsewhere, and must still find the headers that lie beside the file.
    const char* known = std::getenv("CPATH");
    const std::string beside = std::filesystem::path(support::absolute_path(request.path)).parent_path();
    setenv("CPATH", (known && *known ? beside + ":" + known : beside).c_str(), 1);
  }
  return status_after(
      ReductionRun(request).run({{{language, *text}},
                                 reduce::command_oracle(request.command, request.path),
                                 {request.timeout > 0 ? request.timeout : reduce::kDefaultSeconds}}));
}

int reduce_incident(const RerunRequest& request) {
  std::error_code ignored;
  const std::filesystem::path home = std::filesystem::current_path(ignored);
  ReductionRun run(request);
  const auto rerun = begin_rerun(request);
  if (!rerun) return unusable(rerun.error());
  const reduce::Replay& replay = rerun->replay;
  const std::filesystem::path name =
      request.output.empty() ? std::filesystem::canonical(replay.stored.folder, ignored) += "-reduced"
                             : home / (request.output + ".incident");
  for (const reduce::Part& part : reduce::specimen_of(replay.job)) {
    const auto within =
        part.language == Language::binary ? support::Result<>() : formats::check_limits(part.text);
    if (!within)
      return unusable({"an input of " + request.path + " cannot be reduced: " + within.error().message});
  }
  if (access(name.parent_path().c_str(), W_OK) != 0)
    return unusable({support::system_error("cannot write in " + name.parent_path().native()).message +
                     "; choose another place with -o"});

  reduce::Request work{
      reduce::specimen_of(replay.job), job_oracle(replay, rerun->scratch.path()), {replay.seconds}};
  if (!is_program(replay.job.compiler.family)) work.other_layouts = reduce::kOtherLayouts;
  if (replay.recorded.kind != reduce::Failure::Kind::none)
    work.wanted = [&](const reduce::Failure& failure) { return replay.as_recorded(failure); };
  const auto reduction = run.run(std::move(work));
  if (!reduction) return status_after(reduction);
  const auto folder = store_reduced(replay, *reduction, name);
  if (!folder) return unusable(folder.error());
  std::filesystem::current_path(home, ignored);
  print_row("incident", fmt::format("{}, with {} for a vendor", support::shown_path(*folder),
                                    reduce::reproducer_name(replay.job)));
  return status_after(reduction);
}

}  // namespace

int reduce_input(const RerunRequest& request) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path output = fs::absolute(request.output, ignored);
  if (fs::exists(output, ignored)) {
    if (!fs::is_regular_file(output, ignored))
      return unusable({"-o " + request.output + " is not a plain file"});
    fs::path original = request.path == "-" ? "/dev/stdin" : request.path;
    if (request.command.empty() && original.filename() == "finding.json")
      original = fs::absolute(original, ignored).parent_path();
    if (fs::equivalent(output, original, ignored) ||
        fs::equivalent(fs::canonical(output, ignored).parent_path(), original, ignored))
      return unusable({"-o " + request.output + " would overwrite the original"});
  }
  if (request.command.empty() && fs::is_regular_file(request.path, ignored) &&
      support::file_name(request.path) != "finding.json")
    return unusable(
        incident::needs_unpacking(request.path)
            .value_or(support::Error{
                request.path +
                " is a file, not an incident; reduce it with: rollcage reduce FILE -o FILE -- COMMAND {}"}));
  catch_interruptions();
  return request.command.empty() ? reduce_incident(request) : reduce_file(request);
}

}  // namespace rollcage::cli
