#include "supervise/keeper.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "supervise/program.hpp"
#include "support/process.hpp"

namespace rollcage::supervise {

Keeper::Keeper() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  socket_ = support::Descriptor(ends[0]);
  const support::Descriptor other_end(ends[1]);
  const pid_t supervisor = getpid();
  const bool leads_group = getpgrp() == supervisor;
  pid_ = fork();
  if (pid_ > 0) setpgid(pid_, pid_);
  if (pid_ != 0) return;
  socket_ = {};
  run(other_end.get(), supervisor, leads_group);
}

void Keeper::dismiss() {
  end_child(std::exchange(pid_, 0));
}

void Keeper::tell(int news) const {
  send(socket_.get(), &news, sizeof news, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void Keeper::run(int socket, pid_t supervisor, bool leads_group) {
  constexpr int kLookEveryMilliseconds = 50;
  become_bystander("job-keeper");
  pid_t program = 0;
  int news = 0;
  while (news != kGroupSurvived) {
    pollfd told{socket, POLLIN};
    if (poll(&told, 1, news == kStopping ? kLookEveryMilliseconds : -1) != 1) {
      if (news == kStopping && !support::is_stopped(program)) kill(supervisor, SIGCONT);
      continue;
    }
    if (read(socket, &news, sizeof news) != sizeof news) break;
    if (news > 0) program = news;
  }
  if (program == 0) _exit(0);
  // A group that the program has made would have been the one that was killed.
  if (leads_group && news != kGroupSurvived) kill(-program, SIGKILL);
  kill(program, SIGKILL);
  _exit(0);
}

void end_child(pid_t child) {
  if (child <= 0 || waitpid(child, nullptr, WNOHANG) != 0) return;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace rollcage::supervise
