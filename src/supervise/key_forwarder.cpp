#include "supervise/key_forwarder.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "supervise/keeper.hpp"
#include "supervise/program.hpp"
#include "support/process.hpp"

namespace rollcage::supervise {
namespace {

// It leaves at SIGRTMIN, which is taken only after any other signal that is pending.
[[noreturn]] void forward_keys(pid_t supervisor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  become_bystander("key-forwarder");
  for (const int number : support::open_descriptors()) close(number);
  sigset_t wanted = set_of(SIGRTMIN);
  for (const int number : {SIGINT, SIGQUIT, SIGWINCH}) sigaddset(&wanted, number);
  while (getppid() == supervisor) {
    siginfo_t info{};
    const int number = sigwaitinfo(&wanted, &info);
    if (number == SIGRTMIN && info.si_pid == supervisor) break;
    if (number > 0 && info.si_code == SI_KERNEL) kill(-supervisor, number);
  }
  _exit(0);
}

}  // namespace

KeyForwarder::KeyForwarder(pid_t program_group) {
  const pid_t supervisor = getpid();
  pid_ = fork();
  if (pid_ == 0) forward_keys(supervisor);
  if (pid_ > 0 && setpgid(pid_, program_group) != 0) end_child(std::exchange(pid_, 0));
}

KeyForwarder::~KeyForwarder() {
  if (pid_ <= 0 || waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGRTMIN);
  for (int status = 0;
       kill(pid_, SIGCONT) == 0 && waitpid(pid_, &status, WUNTRACED) > 0 && WIFSTOPPED(status);)
    continue;
}

}  // namespace rollcage::supervise
