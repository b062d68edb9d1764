#include "supervise/signals.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "supervise/program.hpp"

namespace rollcage::supervise {
namespace {

sigset_t original_mask;
sighandler_t original_child_handler;

sigset_t set_of(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

// Answers "is this signal pending?", and takes it if so, until the supervisor has gone.
[[noreturn]] void be_witness(int socket) {
  prctl(PR_SET_NAME, "signal-witness");  // so that `pkill rollcage` is not taken for a signal to the group
  release_inherited_descriptors();
  close(STDERR_FILENO);
  for (char number = 0; read(socket, &number, 1) == 1;) {
    const sigset_t only = set_of(number);
    const timespec now{};
    const bool pending = sigtimedwait(&only, nullptr, &now) == number;
    if (write(socket, &pending, 1) != 1) break;
  }
  _exit(0);
}

}  // namespace

SignalRelay::SignalRelay() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &original_mask);
  original_child_handler = signal(SIGCHLD, SIG_DFL);  // ignoring it would lose the program's status
  signals_ = support::Descriptor(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));

  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
  witness_ = support::Descriptor(ends[0]);
  const support::Descriptor other_end(ends[1]);
  witness_pid_ = fork();
  if (witness_pid_ != 0) return;
  witness_ = {};
  be_witness(other_end.get());
}

SignalRelay::~SignalRelay() {
  // It may have been reaped already, and its id must then not be signalled.
  if (witness_pid_ <= 0 || waitpid(witness_pid_, nullptr, WNOHANG) != 0) return;
  kill(witness_pid_, SIGKILL);
  waitpid(witness_pid_, nullptr, 0);
}

void SignalRelay::restore() {
  signal(SIGCHLD, original_child_handler);
  sigprocmask(SIG_SETMASK, &original_mask, nullptr);
}

bool SignalRelay::sent_to_group(int number) const {
  // A witness that was stopped on its own is not waited for; its late answer is dropped here.
  bool pending = false;
  while (recv(witness_.get(), &pending, 1, MSG_DONTWAIT) == 1) continue;
  const char question = static_cast<char>(number);
  pollfd answer{witness_.get(), POLLIN};
  return send(witness_.get(), &question, 1, MSG_NOSIGNAL) == 1 && poll(&answer, 1, 2000) == 1 &&
         read(witness_.get(), &pending, 1) == 1 && pending;
}

void SignalRelay::relay(pid_t program) {
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info;) {
    const auto number = static_cast<int>(info.ssi_signo);
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) stop_request_ = number;
    if (number == SIGCONT) stop_request_ = 0;
    if (number == SIGCHLD || static_cast<pid_t>(info.ssi_pid) == getpid()) continue;
    if (sent_to_group(number) && getpgid(program) == getpgrp()) continue;
    // What the program sends to its parent is not for itself.
    if (static_cast<pid_t>(info.ssi_pid) == program) continue;
    if (info.ssi_code == SI_QUEUE) {
      sigqueue(program, number, {.sival_ptr = reinterpret_cast<void*>(info.ssi_ptr)});
    } else {
      kill(program, number);
    }
  }
}

void SignalRelay::follow_stop(int number) {
  // A REPL or an editor reads Ctrl-Z as a key and stops itself, and then the shell must get its terminal
  // back.
  if (number == SIGTSTP &&
      tcgetpgrp(support::Descriptor(open("/dev/tty", O_RDONLY | O_CLOEXEC)).get()) == getpgrp())
    stop_request_ = number;
  if (stop_request_ == 0) return;
  const sigset_t only = set_of(stop_request_);
  raise(std::exchange(stop_request_, 0));
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace rollcage::supervise
