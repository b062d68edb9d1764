// A library with NVRTC's API that misbehaves as its source text says, for faults that no real compiler has on
// demand. Its output names the process that compiled it.
#include <dlfcn.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

struct Program {
  std::string source;
  std::string output;
};

int compiles = 0;

[[gnu::constructor]] void hang_while_loading() {
  if (!std::getenv("STAND_IN_HANGS_AT_LOAD")) return;
  mkdir("loading", 0700);
  for (int step = 0; step < 6000; ++step) usleep(10'000);
}

// What the compiling thread is like, with no spaces.
std::string describe_caller() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const mode_t mask = umask(0);
  umask(mask);
  cpu_set_t processors;
  sched_getaffinity(0, sizeof processors, &processors);
  std::string text = std::to_string(CPU_COUNT(&processors)) + ",";
  for (const uint64_t number : {uint64_t{geteuid()}, uint64_t{getegid()}, uint64_t{mask}, files.rlim_cur,
                                static_cast<uint64_t>(std::fegetround())})
    text += std::to_string(number) + ",";
  return text + std::setlocale(LC_NUMERIC, nullptr) + " ";
}

// Takes a KiB of stack for each level.
int recurse(int levels) {
  volatile char frame[1024] = {1};
  return levels == 0 ? 0 : recurse(levels - 1) + frame[0];
}

std::string ask_library() {
  void* library = dlopen("libpart.so", RTLD_NOW);
  if (!library) return "none ";
  std::string answer = static_cast<const char*>(dlsym(library, "answer"));
  dlclose(library);
  return answer + " ";
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 99;
  return 0;
}

int nvrtcCreateProgram(Program** program, const char* source) {
  *program = new Program{source};
  return 0;
}

int nvrtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int nvrtcCompileProgram(Program* program) {
  const std::string& source = program->source;
  if (source == "exit") std::exit(3);
  if (source == "abort") std::fputs("last words\n", stderr), std::abort();
  if (source == "killed" || (source == "killed once" && mkdir("was killed", 0700) == 0)) raise(SIGKILL);
  if (source == "print") std::puts("on stdout"), std::fputs("on stderr\n", stderr);
  if (source == "setting") program->output = std::getenv("STAND_IN_SETTING") ? "set " : "unset ";
  if (source == "caller") program->output = describe_caller();
  if (source == "deep") program->output = std::to_string(recurse(64 << 10)) + " ";
  if (source == "library") program->output = ask_library();
  // These two end by themselves, in case nothing stops them.
  if (source == "hang") sleep(30);
  for (int step = 0; source == "grow" && step < 1000; ++step) {
    program->output.append(1 << 20, 'x');
    usleep(1000);
  }
  if (source == "slow") usleep(300'000);
  // Returns once a second compile is under way too.
  if (source.starts_with("meet ")) {
    std::fclose(std::fopen(source.c_str(), "w"));
    for (int step = 0; access("meet 0", F_OK) != 0 || access("meet 1", F_OK) != 0; ++step) {
      if (step == 2000) return 6;
      usleep(10'000);
    }
  }
  program->output += std::to_string(++compiles) + " " + std::to_string(getpid());
  return 0;
}

int nvrtcGetPTXSize(const Program* program, size_t* size) {
  *size = program->output.size();
  return 0;
}

int nvrtcGetPTX(const Program* program, char* out) {
  program->output.copy(out, program->output.size());
  return 0;
}

int nvrtcGetProgramLogSize(const Program*, size_t* size) {
  *size = 1;
  return 0;
}

int nvrtcGetProgramLog(const Program*, char* out) {
  *out = '\0';
  return 0;
}

// From a version of the future, with arguments on the stack.
int nvrtcAddUp(const Program* program, int a, int b, int c, int d, int e, int f, int g) {
  return program->output.empty() ? -1 : a + b + c + d + e + f + g;
}

}  // extern "C"
#pragma GCC visibility pop
