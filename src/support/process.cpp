#include "support/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "support/supervisor_link.hpp"
#include "support/symbol.hpp"
#include "support/text.hpp"

// clone() under the name that sanitizers do not intercept; they would take it for a fork.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace rollcage::support {
namespace {

std::filesystem::path own_binary() {
  Dl_info info;
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_binary), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  std::filesystem::path path = "/proc/thread-self/exe";
  // A library's name may be relative to a folder that the program has left. Its origin is not.
  char origin[PATH_MAX];
  if (map && *map->l_name && dlinfo(map, RTLD_DI_ORIGIN, origin) == 0)
    path = origin / std::filesystem::path(map->l_name).filename();
  std::error_code error;
  std::filesystem::path real = std::filesystem::canonical(path, error);
  return error ? path : real;
}

// glibc's own. compute-sanitizer preloads another, and crashes when that is called by a process, like our
// go-between, that it has not seen start.
decltype(&posix_spawn) plain_posix_spawn() {
  void* const libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
  void* const found = libc ? dlsym(libc, "posix_spawn") : nullptr;
  return found ? reinterpret_cast<decltype(&posix_spawn)>(found) : &posix_spawn;
}

// Before glibc 2.34 they must be named one by one, which misses any that another thread opens meanwhile.
void close_the_rest(posix_spawn_file_actions_t& files, int first) {
  int (*close_from)(posix_spawn_file_actions_t*, int) = nullptr;
  if (find_symbol(close_from, "posix_spawn_file_actions_addclosefrom_np")) {
    close_from(&files, first);
    return;
  }
  for (const int descriptor : open_descriptors())
    if (descriptor >= first) posix_spawn_file_actions_addclose(&files, descriptor);
}

class HelperSpawn {
 public:
  HelperSpawn(const std::vector<std::string>& arguments, int socket) : arguments_(exec_array(arguments)) {
    for (char** entry = environ; entry && *entry; ++entry) {
      const std::string_view text = *entry;
      if (!text.starts_with("LD_AUDIT=") && !text.starts_with("LD_PRELOAD=")) environment_.push_back(*entry);
    }
    environment_.push_back(nullptr);

    posix_spawn_file_actions_init(&files_);
    posix_spawn_file_actions_adddup2(&files_, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files_, socket, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files_, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    close_the_rest(files_, STDERR_FILENO + 1);

    sigset_t signals;
    posix_spawnattr_init(&attributes_);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    posix_spawnattr_setflags(&attributes_,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  ~HelperSpawn() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&files_);
  }

  // These return 0 or an errno value.

  int run_as_child() {
    spawn(this);
    return error_;
  }

  // Spawns from a go-between that shares our memory and ends with no signal. The orphan goes to the
  // supervisor if there is one, since a container's first process may never reap it.
  int run_as_orphan() {
    constexpr int kPatienceMilliseconds = 1000;
    const Descriptor supervisor = send_request(Request::adopt);
    const bool adopting = await_packet(supervisor, kPatienceMilliseconds).has_value();
    std::vector<char> stack(128 << 10);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int is_subreaper = 0;  // the orphan would be its child after all
    if (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper) prctl(PR_SET_CHILD_SUBREAPER, 0);
    const int go_between = __clone(spawn, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, this);
    if (go_between < 0) {
      error_ = errno;
    } else {
      waitpid(go_between, nullptr, __WCLONE);
    }
    if (is_subreaper) prctl(PR_SET_CHILD_SUBREAPER, 1);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (adopting && error_ == 0) send_packet(supervisor, std::to_string(pid_));
    return error_;
  }

  pid_t pid() const { return pid_; }

 private:
  static int spawn(void* argument) {
    auto& self = *static_cast<HelperSpawn*>(argument);
    self.error_ = self.posix_spawn_(&self.pid_, self.arguments_[0], &self.files_, &self.attributes_,
                                    self.arguments_.data(), self.environment_.data());
    return 0;
  }

  decltype(&posix_spawn) posix_spawn_ = plain_posix_spawn();
  std::vector<char*> arguments_;
  std::vector<char*> environment_;
  posix_spawn_file_actions_t files_{};
  posix_spawnattr_t attributes_{};
  int error_ = 0;
  pid_t pid_ = 0;
};

bool helpers_may_be_children = false;

// With `child`, the helper is ours to reap and its pid is put there.
Result<Descriptor> connect_helper(const std::vector<std::string>& arguments, pid_t* child) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return system_error("socketpair");
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  HelperSpawn spawn(arguments, theirs.get());
  if (const int error = child ? spawn.run_as_child() : spawn.run_as_orphan()) {
    errno = error;
    return system_error("cannot start " + arguments[0]);
  }
  if (child) *child = spawn.pid();
  return ours;
}

Result<std::string> exchange_with(const Descriptor& helper, std::string_view input) {
  const timeval patience{.tv_sec = 20};
  setsockopt(helper.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  if (const auto written = write_all(helper.get(), input); !written) return written.error();
  shutdown(helper.get(), SHUT_WR);
  return read_all(helper.get());
}

}  // namespace

std::string private_file(std::string_view name) {
  const std::filesystem::path folder = own_binary().parent_path();
  if (folder.filename() == "rollcage") return folder / name;
  const std::filesystem::path of_wheel = folder.parent_path() / "libexec/rollcage";
  return (access(of_wheel.c_str(), F_OK) == 0 ? of_wheel : folder.parent_path() / "lib/rollcage") / name;
}

std::vector<char*> exec_array(const std::vector<std::string>& strings) {
  std::vector<char*> array;
  array.reserve(strings.size() + 1);
  for (const std::string& text : strings) array.push_back(const_cast<char*>(text.c_str()));
  array.push_back(nullptr);
  return array;
}

Result<Descriptor> start_helper(const std::vector<std::string>& arguments) {
  return connect_helper(arguments, nullptr);
}

Result<std::string> ask_helper(const std::vector<std::string>& arguments, std::string_view input) {
  pid_t child = 0;
  const auto helper = connect_helper(arguments, helpers_may_be_children ? &child : nullptr);
  if (!helper) return helper.error();
  auto output = exchange_with(*helper, input);
  if (child > 0 && kill(child, SIGKILL) == 0) waitpid(child, nullptr, 0);
  return output;
}

void ask_helpers_as_children() {
  helpers_may_be_children = true;
}

std::vector<int> open_descriptors() {
  std::vector<int> numbers;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/thread-self/fd", ignored))
    numbers.push_back(std::stoi(entry.path().filename()));
  return numbers;
}

std::optional<uint64_t> awaited_futex(int pid, int thread) {
  const std::string path = "/proc/" + std::to_string(pid) + "/task/" + std::to_string(thread) + "/syscall";
  for (int look = 0; look < 4; ++look, usleep(200)) {
    // Its number and arguments, or "running".
    const auto text = read_file(path);
    long number = 0;
    uint64_t word = 0;
    if (!text) break;
    if (std::sscanf(text->c_str(), "%ld %lx", &number, &word) == 2 && number == SYS_futex) return word;
  }
  return std::nullopt;
}

bool is_stopped(int pid) {
  const std::string state = process_status_field(pid, kStateField);
  return state == "T" || state == "t";
}

std::string process_status_field(int pid, size_t number) {
  const auto text = read_file("/proc/" + (pid ? std::to_string(pid) : "self") + "/stat");
  if (!text) return {};
  // The name before the state may hold anything.
  const auto fields = split(std::string_view(*text).substr(text->rfind(')') + 1), ' ');
  return number - kStateField < fields.size() ? std::string(fields[number - kStateField]) : "";
}

std::string signal_name(int number) {
  // sigabbrev_np came with glibc 2.32.
  static constexpr const char* kNames[] = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  if (number < 1 || number > std::ssize(kNames)) return "signal " + std::to_string(number);
  return std::string("SIG") + kNames[number - 1];
}

}  // namespace rollcage::support
