#include "supervise/signals.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "supervise/program.hpp"

namespace rollcage::supervise {
namespace {

sigset_t original_mask;
sighandler_t original_child_handler;

// Answers "is this signal pending?", and takes it if so, until the supervisor has gone.
[[noreturn]] void be_witness(int socket, const Keeper& keeper) {
  become_bystander("signal-witness");
  for (char number = 0; read(socket, &number, 1) == 1;) {
    const sigset_t only = set_of(number);
    const timespec now{};
    const bool pending = sigtimedwait(&only, nullptr, &now) == number;
    if (write(socket, &pending, 1) != 1) break;
  }
  keeper.group_survived();
  _exit(0);
}

}  // namespace

SignalRelay::SignalRelay(const Keeper& keeper) : keeper_(keeper) {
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
  be_witness(other_end.get(), keeper);
}

SignalRelay::~SignalRelay() {
  end_child(witness_pid_);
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

void SignalRelay::relay(JobControl& job, const std::function<void(int)>& before_stop) {
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info;) {
    const auto number = static_cast<int>(info.ssi_signo);
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    if (number == SIGCHLD || (sender != 0 && sender == keeper_.pid())) continue;
    const bool to_group = sent_to_group(number);
    // What the program sends to its parent is not for itself.
    if (sender == getpid() || sender == job.program() || job.is_forwarder(sender)) continue;
    if (number == SIGTERM || number == SIGINT) before_stop(number);
    if (to_group) {
      job.follow_group_signal(number);
    } else if (info.ssi_code == SI_QUEUE) {
      sigqueue(job.program(), number, {.sival_ptr = reinterpret_cast<void*>(info.ssi_ptr)});
    } else {
      kill(job.program(), number);
    }
  }
}

}  // namespace rollcage::supervise
