// rollcage-worker PROGRAM_PID FAMILY LIBRARY [COMPANION...]
//
// The template: it loads one compiler, never calls it, and forks a worker each time the program asks on
// stdin. It tells the program how each worker ended, and takes them all with it when the program goes.
#include <dlfcn.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <map>

#include "compile/channel.hpp"
#include "compile/wire.hpp"
#include "compile/worker/observer.hpp"
#include "compile/worker/serve.hpp"
#include "support/kernel.hpp"

namespace rollcage::compile::worker {
namespace {

class Template {
 public:
  Template(pid_t program, Family family, support::Result<Library> library)
      : program_(program), family_(family), library_(std::move(library)) {
    sigemptyset(&child_signal_);
    sigaddset(&child_signal_, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal_, nullptr);
    deaths_ = support::Descriptor(signalfd(-1, &child_signal_, SFD_NONBLOCK));
    // Our socket alone would not do: the program's forked children hold it open.
    program_end_ = support::Descriptor(support::open_pidfd(program));
  }

  void run() {
    // Once the program has no more to ask, the workers that it has may still finish.
    int requests = STDIN_FILENO;
    while ((requests >= 0 || !lifelines_.empty()) && (kill(program_, 0) == 0 || errno != ESRCH)) {
      std::vector<pollfd> watched{
          {requests, POLLIN, 0}, {program_end_.get(), POLLIN, 0}, {deaths_.get(), POLLIN, 0}};
      for (const auto& [pid, lifeline] : lifelines_) watched.push_back({lifeline.get(), POLLIN, 0});
      poll(watched.data(), watched.size(), program_end_ ? -1 : 200);
      if (watched[1].revents) return;
      size_t index = 3;
      for (auto& [pid, lifeline] : lifelines_) {
        if (!watched[index++].revents) continue;
        kill(pid, SIGKILL);
        lifeline = {};
      }
      if (watched[2].revents) reap();
      if (watched[0].revents && !fork_worker()) requests = -1;
    }
  }

  // A killed worker leaves nothing behind either.
  void end_workers() {
    for (const auto& [pid, lifeline] : lifelines_) kill(pid, SIGKILL);
    for (pid_t pid = 0; (pid = wait(nullptr)) > 0;) remove_leavings(pid);
  }

 private:
  // NVRTC removes its folder of automatic precompiled headers only when its process exits in good order.
  void remove_leavings(pid_t worker) const {
    std::error_code ignored;
    if (family_ != Family::nvrtc) return;
    const std::string name = "__nvrtc_auto_pch_" + std::to_string(worker) + "_0";
    std::filesystem::remove_all(std::filesystem::temp_directory_path(ignored) / name, ignored);
  }

  bool fork_worker() {
    auto request = receive_message(STDIN_FILENO);
    if (!request) return false;
    if (request->descriptors.size() != 2) return true;
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (getppid() != parent) _exit(0);
      lifelines_.clear();
      request->descriptors.pop_back();
      dup2(STDERR_FILENO, STDIN_FILENO);
      dup2(STDERR_FILENO, STDOUT_FILENO);
      sigprocmask(SIG_UNBLOCK, &child_signal_, nullptr);
      serve(request->descriptors[0].get(), family_, library_);
    }
    if (pid > 0) {
      send_message(request->descriptors[1].get(), Topic::forked, encode(pid));
      lifelines_.emplace(pid, std::move(request->descriptors[1]));
    }
    return true;
  }

  void reap() {
    signalfd_siginfo ignored;
    while (read(deaths_.get(), &ignored, sizeof ignored) > 0) continue;
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      send_message(lifelines_[pid].get(), Topic::ended, encode(status));
      lifelines_.erase(pid);
      remove_leavings(pid);
    }
  }

  pid_t program_;
  Family family_;
  support::Result<Library> library_;
  sigset_t child_signal_{};
  support::Descriptor deaths_;
  support::Descriptor program_end_;
  std::map<pid_t, support::Descriptor> lifelines_;
};

// A library that hangs as it is loaded must not keep us here after the program has gone.
class ProgramWatch {
 public:
  explicit ProgramWatch(pid_t program) {
    watched = program;
    signal(SIGALRM, [](int) {
      const int interrupted_errno = errno;
      if (kill(watched, 0) != 0 && errno == ESRCH) _exit(0);
      errno = interrupted_errno;
    });
    ualarm(500'000, 500'000);
  }
  ~ProgramWatch() {
    ualarm(0, 0);
    signal(SIGALRM, SIG_DFL);
  }

 private:
  static inline pid_t watched;
};

support::Result<Library> load(pid_t program, Family family, const char* path, std::span<char*> companions) {
  const ProgramWatch watch(program);
  start_observing(family);
  const Observed observed;
  for (const char* companion : companions) dlopen(companion, RTLD_LAZY);
  auto library = Library::open(path);
  if (library) note_compiler(*library);
  return library;
}

}  // namespace
}  // namespace rollcage::compile::worker

int main(int count, char** arguments) {
  using namespace rollcage::compile;
  const auto family = count >= 4 ? find_family(arguments[2]) : std::nullopt;
  if (!family) {
    rollcage::support::notice("this program is started by Rollcage itself");
    return 2;
  }
  // A compiler's crash is an incident, and should not also leave a core file in the program's folder.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  const pid_t program = std::atoi(arguments[1]);
  worker::Template process(program, *family,
                           worker::load(program, *family, arguments[3], {arguments + 4, arguments + count}));
  // Nor should we keep that folder's file system busy.
  if (chdir("/") == 0) process.run();
  process.end_workers();
  _exit(0);
}
