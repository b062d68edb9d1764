// Forks while another thread is making a local static, and has both processes use it.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace {

std::atomic<bool> begun;
std::atomic<bool> forked;

pid_t maker() {
  static const pid_t kMaker = [] {
    begun = true;
    while (!forked) usleep(1000);
    return getpid();
  }();
  return kMaker;
}

}  // namespace

int main() {
  std::jthread other(maker);
  while (!begun) usleep(1000);
  const pid_t child = fork();
  forked = true;
  alarm(60);
  if (child == 0) _exit(maker() == getpid() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0 && maker() == getpid() ? 0 : 1;
}
