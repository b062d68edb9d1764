#include "supervise/program.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "support/path.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace rollcage::supervise {

namespace {

// As far as its own file shows. It is looked for as execvp would.
bool is_32_bit_program(const std::string& name) {
  const char* folders = std::getenv("PATH");
  std::string path = name;
  for (const std::string_view folder : support::split(folders ? folders : "", ':')) {
    if (name.find('/') != std::string::npos) break;
    path = std::string(folder) + "/" + name;
    if (access(path.c_str(), X_OK) == 0) break;
  }
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  const support::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  char start[EI_CLASS + 1] = {};
  return pread(file.get(), start, sizeof start, 0) > 0 && std::string_view(start, SELFMAG) == ELFMAG &&
         start[EI_CLASS] == ELFCLASS32;
}

}  // namespace

support::Result<> add_auditor(const std::string& program) {
  if (is_32_bit_program(program)) return support::Error{program + " is a 32-bit program"};
  constexpr std::string_view kAuditor = "librollcage-audit.so";
  constexpr size_t kLongestPath = 254;  // the loader passes over a longer one without a word
  const std::string path = support::private_file(kAuditor);
  if (access(path.c_str(), R_OK) != 0) return support::system_error("cannot read " + path);
  if (path.size() > kLongestPath || path.find(':') != std::string::npos) {
    return support::Error{"LD_AUDIT cannot name " + path +
                          "; move Rollcage to a short path with no colon in it"};
  }
  std::vector<std::string> auditors;
  const char* given = std::getenv("LD_AUDIT");
  for (const std::string_view other : support::split(given ? given : "", ':')) {
    if (support::file_name(other) != kAuditor) auditors.emplace_back(other);
  }
  auditors.push_back(path);
  setenv("LD_AUDIT", support::join(auditors, ":").c_str(), 1);
  return {};
}

Started start_program(const std::vector<std::string>& arguments, void (*prepare)()) {
  const std::vector<char*> array = support::exec_array(arguments);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return {0, errno};
  const support::Descriptor failure(ends[0]);
  support::Descriptor failure_writer(ends[1]);
  const pid_t supervisor = getpid();
  Started started{fork()};
  if (started.pid < 0) return {0, errno};
  if (started.pid == 0) {
    // The keeper does the same for a program that changes its user, which clears this.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor) raise(SIGKILL);
    prepare();
    execvp(array[0], array.data());
    const int error = errno;
    _exit(write(failure_writer.get(), &error, sizeof error) < 0 ? 126 : 127);
  }
  failure_writer = {};
  if (read(failure.get(), &started.error, sizeof started.error) > 0) waitpid(started.pid, nullptr, 0);
  return started;
}

void release_inherited_descriptors() {
  for (const int number : support::open_descriptors()) {
    // All of our own are closed on exec, and no inherited one can be.
    if (number != STDERR_FILENO && fcntl(number, F_GETFD) == 0) close(number);
  }
}

sigset_t set_of(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

void become_bystander(const char* name) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_NAME, name);  // so that `pkill rollcage` passes it by
  release_inherited_descriptors();
  close(STDERR_FILENO);
}

void end_like(int status) {
  if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  prctl(PR_SET_DUMPABLE, 0);
  signal(number, SIG_DFL);
  const sigset_t only = set_of(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  _exit(128 + number);  // the first process of a container cannot be killed from inside
}

}  // namespace rollcage::supervise
