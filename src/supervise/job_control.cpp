#include "supervise/job_control.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "supervise/program.hpp"

namespace rollcage::supervise {
namespace {

bool asks_for_terminal(int number) {
  return number == SIGTTIN || number == SIGTTOU;
}

bool is_pending(int number) {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, number) == 1;
}

}  // namespace

JobControl::JobControl(pid_t program, const Keeper& keeper)
    : program_(program),
      keeper_(keeper),
      leads_group_(getpgrp() == getpid()),
      terminal_(leads_group_ ? open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1) {}

bool JobControl::has_own_group() const {
  return leads_group_ && getpgid(program_) == program_;
}

bool JobControl::give_terminal() {
  if (!has_own_group() || tcgetpgrp(terminal_.get()) != getpgrp()) return false;
  if (!forwarder_) forwarder_.emplace(program_);
  if (tcsetpgrp(terminal_.get(), program_) != 0) return false;
  kill(-program_, SIGCONT);  // whoever has tried to use it meanwhile was stopped
  return true;
}

bool JobControl::take_terminal_back() {
  return tcgetpgrp(terminal_.get()) == program_ && tcsetpgrp(terminal_.get(), getpgrp()) == 0;
}

void JobControl::look() {
  if (terminal_ && !pipeline_wants_terminal_) give_terminal();
}

void JobControl::follow_group_signal(int number) {
  if (!has_own_group()) return;
  // A pager further down the pipeline is still in our group.
  if (asks_for_terminal(number) && take_terminal_back()) {
    pipeline_wants_terminal_ = true;
    kill(0, SIGCONT);
    return;
  }
  if (number == SIGCONT && !pipeline_wants_terminal_ && give_terminal()) return;
  kill(-program_, number);
}

void JobControl::follow_stop(int number) {
  if (asks_for_terminal(number) && give_terminal()) {
    pipeline_wants_terminal_ = false;
    return;
  }
  // The terminal stops a whole group, and the shell waits for the whole pipeline.
  const bool for_group = number != SIGSTOP && has_own_group();
  keeper_.stopping();
  signal(number, SIG_DFL);
  kill(for_group ? 0 : getpid(), number);
  const sigset_t only = set_of(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
  keeper_.continued();
  // A group with no shell to continue it is not stopped by the terminal.
  if (for_group && !is_pending(SIGCONT)) kill(-program_, SIGCONT);
}

}  // namespace rollcage::supervise
