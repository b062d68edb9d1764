#include "intercept/loader/children.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "intercept/loader/environment.hpp"
#include "intercept/loader/freestanding.hpp"
#include "intercept/loader/loaded_object.hpp"

extern "C" [[gnu::visibility("hidden")]] char rollcage_before_execve[];

namespace rollcage::intercept {
namespace {

const char* file_name(const char* path) {
  const char* name = path;
  while (*path) {
    if (*path++ == '/') name = path;
  }
  return name;
}

bool is_32_bit(const char* path) {
  FileStart start;
  read_start(path, start);
  if (const char* line = after(start, "#!")) {
    FileStart interpreter;
    char* end = interpreter;
    while (*line == ' ' || *line == '\t') ++line;
    while (static_cast<unsigned char>(*line) > ' ') *end++ = *line++;
    *end = 0;
    read_start(interpreter, start);
  }
  return after(start, ELFMAG "\1") != nullptr;
}

bool can_take_auditor(const char* path) {
  // access() goes by the real user and drops capabilities, as the exec will.
  return system_call(SYS_faccessat, AT_FDCWD, own_path(), R_OK) == 0 && !is_32_bit(path);
}

}  // namespace

// Runs at the start of execve, perhaps in the child of a vfork, on a small stack. If it returns, libc makes
// the call as it was given.
extern "C" void rollcage_check_execve(const char* path, char** arguments, char** environment) {
  if (!environment || (has_auditor(environment) ? can_take_auditor(path) : !has_our_dumps(environment)))
    return;
  if (char** spared = unguarded(environment)) system_call(SYS_execve, path, arguments, spared);
}

void spare_valgrind(const char* path, char** environment) {
  // Debian's `valgrind` is a script that starts valgrind.bin.
  if (!path || (!equal(file_name(path), "valgrind") && !equal(file_name(path), "valgrind.bin"))) return;
  say("running unguarded", "under Valgrind");
  // The loader is still reading the old entry. The dumps go when the launcher starts its tool.
  char** entry = find_entry(environment, kAuditors);
  if (void* room = entry ? allocate(length(*entry) + 1) : nullptr) {
    append_other_auditors(static_cast<char*>(room), *entry);
    *entry = static_cast<char*>(room);
  }
}

// A call takes the place of the instruction that loads the system call's number. Where the code is not as
// expected, or may not be changed, it is left alone.
void watch_exec(const link_map& map) {
  constexpr uint8_t kCall = 0xe8;
  constexpr size_t kSize = 5;
  const LoadedObject object(map);
  if (*own_path() != '/' || !after(object.soname(), "libc.so.")) return;
  auto* code = static_cast<char*>(object.find_function("execve"));
  if (code && after(code, "\xf3\x0f\x1e\xfa")) code += 4;  // endbr64
  constexpr uint8_t kExpected[] = {0xb8, SYS_execve, 0, 0, 0, 0x0f, 0x05};
  for (size_t index = 0; index < sizeof kExpected; ++index) {
    if (!code || static_cast<uint8_t>(code[index]) != kExpected[index]) return;
  }
  const auto start = reinterpret_cast<intptr_t>(code);
  const intptr_t distance = reinterpret_cast<intptr_t>(rollcage_before_execve) - start - intptr_t{kSize};
  const intptr_t page = start & ~intptr_t{4095};
  const size_t span = start + kSize - page;
  // It stays executable throughout: a policy might not let it become so again.
  if (distance != static_cast<int32_t>(distance) ||
      system_call(SYS_mprotect, page, span, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    return;
  code[0] = static_cast<char>(kCall);
  for (size_t index = 1; index < kSize; ++index) code[index] = static_cast<char>(distance >> 8 * (index - 1));
  system_call(SYS_mprotect, page, span, PROT_READ | PROT_EXEC);
}

}  // namespace rollcage::intercept
