#include "supervise/supervisor.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "incident/writer.hpp"
#include "supervise/compile_in_flight.hpp"
#include "supervise/held_deaths.hpp"
#include "supervise/post_mortem.hpp"
#include "supervise/program.hpp"
#include "supervise/signals.hpp"
#include "supervise/watchdog.hpp"

namespace rollcage::supervise {
namespace {

constexpr int kLookEveryMilliseconds = 200;

class Supervisor {
 public:
  explicit Supervisor(const settings::Settings& settings) : settings_(settings) {
    if (const auto added = add_auditor(); !added)
      support::notice("running unguarded: " + added.error().message);
    if (auto listener = recorder::listen_for_recordings()) {
      listener_ = std::move(*listener);
      setenv(recorder::kSupervisorVariable, listener_.name.c_str(), 1);
    } else {
      support::notice("there will be no post-mortem: " + listener.error().message);
    }
  }

  int run(const std::vector<std::string>& arguments) {
    const Started started = start_program(arguments, SignalRelay::restore);
    if (started.error != 0) {
      errno = started.error;
      support::notice(support::system_error("cannot run " + arguments[0]).message);
      return W_EXITCODE(started.error == ENOENT ? 127 : 126, 0);
    }
    program_ = started.pid;
    release_inherited_descriptors();
    allow_many_descriptors();

    std::optional<int> status;
    while (!status) {
      wait_for_news();
      signals_.relay(program_);
      status = collect_children();
      adopt_offers();
      bury_ended();
      watchdog_.look(watched_);
    }
    for (const incident::Incident& held : held_.incidents()) {
      if (*status != 0 && admit(held.finding)) incident::publish(held, settings_.out);
    }
    bury_program(*status, arguments[0]);
    for (const WatchedProcess& survivor : watched_) errors_ |= survivor.recording().errors != 0;
    return errors_ && settings_.error_exitcode != 0 ? W_EXITCODE(settings_.error_exitcode, 0) : *status;
  }

 private:
  static void allow_many_descriptors() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }

  void wait_for_news() const {
    std::vector<pollfd> sources{{signals_.descriptor(), POLLIN}, {listener_.socket.get(), POLLIN}};
    for (const WatchedProcess& process : watched_) {
      if (process.pid() != program_) sources.push_back({process.descriptor(), POLLIN});
    }
    poll(sources.data(), sources.size(),
         watched_.empty() && signals_.descriptor() >= 0 ? -1 : kLookEveryMilliseconds);
  }

  // The program's status once it has ended. As a container's first process we inherit orphans too.
  std::optional<int> collect_children() {
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (child != program_) continue;
      if (!WIFSTOPPED(status)) return status;
      signals_.relay(program_);
      signals_.follow_stop(WSTOPSIG(status));
    }
    return std::nullopt;
  }

  void adopt_offers() {
    while (auto offer = recorder::accept_recording(listener_)) {
      auto process = WatchedProcess::adopt(std::move(*offer));
      if (!process) continue;
      // A second recording of one process: it has become another program.
      std::erase_if(watched_, [&](const WatchedProcess& earlier) {
        if (earlier.pid() == process->pid()) errors_ |= earlier.recording().errors != 0;
        return earlier.pid() == process->pid();
      });
      watched_.push_back(std::move(*process));
    }
  }

  void bury_ended() {
    std::erase_if(watched_, [&](const WatchedProcess& process) {
      if (process.pid() == program_ || !process.has_ended()) return false;
      bury({process.pid(), false, process.status()}, process.recording());
      return true;
    });
  }

  void bury_program(int status, const std::string& name) {
    const auto watched = std::ranges::find(watched_, program_, &WatchedProcess::pid);
    if (watched != watched_.end()) return bury({program_, true, status}, watched->recording());
    // A launcher that ends as its child did has nothing to add to that child's post-mortem.
    if (!WIFSIGNALED(status) || buried_any_) return;
    static recorder::Recording never_written;  // so it takes no memory
    bury({program_, true, status}, never_written, name);
  }

  void bury(const Death& death, const recorder::Recording& recording, const std::string& name = {}) {
    errors_ |= recording.errors != 0;
    const bool hold = held_.may_be_deliberate(death, recording);
    if (hold && HeldDeaths::had_finished(recording)) return;
    auto finding = post_mortem(death, recording);
    buried_any_ |= finding.has_value();
    if (!finding || watchdog_.ended(death.pid) || (!hold && !admit(*finding))) return;
    incident::Incident incident =
        incident::assemble(std::move(*finding), recorder::Reader(recording), death.pid);
    if (incident.process.program.empty()) incident.process.program = name;
    if (hold) return held_.hold(std::move(incident));
    add_compile_in_flight(incident, settings_);
    incident::publish(incident, settings_.out);
  }

  void report_stall(findings::Finding finding, const WatchedProcess& process,
                    std::vector<incident::File> files) {
    if (!admit(finding)) return;
    incident::Incident incident =
        incident::assemble(std::move(finding), recorder::Reader(process.recording()), process.pid());
    incident.files = std::move(files);
    incident::publish(incident, settings_.out);
  }

  // Whether it is to be reported.
  bool admit(const findings::Finding& finding) {
    if (settings_.suppresses(finding.rule)) return false;
    errors_ |= finding.severity == findings::Severity::error;
    return true;
  }

  const settings::Settings& settings_;
  SignalRelay signals_;
  Watchdog watchdog_{settings_, std::bind_front(&Supervisor::report_stall, this)};
  recorder::Listener listener_;
  pid_t program_ = 0;
  std::vector<WatchedProcess> watched_;
  HeldDeaths held_;
  bool errors_ = false;
  bool buried_any_ = false;
};

}  // namespace

int supervise(const std::vector<std::string>& arguments, const settings::Settings& settings) {
  return Supervisor(settings).run(arguments);
}

}  // namespace rollcage::supervise
