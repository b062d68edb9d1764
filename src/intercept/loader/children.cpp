#include "intercept/loader/children.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "intercept/loader/freestanding.hpp"
#include "intercept/loader/loaded_object.hpp"

extern "C" [[gnu::visibility("hidden")]] char rollcage_before_execve[];

namespace rollcage::intercept {
namespace {

constexpr char kAuditors[] = "LD_AUDIT=";

// As LD_AUDIT has it. A copy, since a program may write its title over its environment.
char own_path[256];

// Copies an item of a list that colons separate, and returns the rest of the list.
const char* take_item(const char* list, char* out) {
  while (*list && *list != ':') *out++ = *list++;
  *out = 0;
  return *list ? list + 1 : list;
}

const char* file_name(const char* path) {
  const char* name = path;
  while (*path) {
    if (*path++ == '/') name = path;
  }
  return name;
}

// Writes the LD_AUDIT entry without us into `out`, which has room for all of it.
char* without_us(const char* entry, char* out) {
  char* const first = append(out, kAuditors);
  char* end = first;
  for (const char* list = after(entry, kAuditors); *list;) {
    char* item = end == first ? end : append(end, ":");
    list = take_item(list, item);
    if (!equal(item, own_path)) end = item + length(item);
    *end = 0;
  }
  return out;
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

}  // namespace

// Runs at the start of execve, perhaps in the child of a vfork, so it writes only to its own stack. If it
// returns, libc makes the call as it was given.
extern "C" void rollcage_check_execve(const char* path, char** arguments, char** environment) {
  // access() goes by the real user and drops capabilities, as the exec will.
  const bool readable = system_call(SYS_faccessat, AT_FDCWD, own_path, R_OK) == 0;
  if (!environment || (readable && !is_32_bit(path))) return;
  size_t count = 0;
  while (environment[count]) ++count;
  auto** spared = static_cast<char**>(__builtin_alloca((count + 1) * sizeof(char*)));
  for (size_t index = 0; index <= count; ++index) {
    char* entry = environment[index];
    const bool names_auditors = entry && after(entry, kAuditors);
    spared[index] =
        names_auditors ? without_us(entry, static_cast<char*>(__builtin_alloca(length(entry) + 1))) : entry;
  }
  system_call(SYS_execve, path, arguments, spared);
}

void note_auditors(const char* path, char** environment) {
  while (*environment && !after(*environment, kAuditors)) ++environment;
  if (!*environment) return;
  auto* item = static_cast<char*>(__builtin_alloca(length(*environment)));
  for (const char* list = after(*environment, kAuditors); *list;) {
    list = take_item(list, item);
    if (equal(file_name(item), "librollcage-audit.so") && length(item) < sizeof own_path)
      append(own_path, item);
  }
  // Debian's `valgrind` is a script that starts valgrind.bin.
  if (!path || (!equal(file_name(path), "valgrind") && !equal(file_name(path), "valgrind.bin"))) return;
  say("running unguarded", "under Valgrind");
  // The loader is still reading the old entry.
  if (void* room = allocate(length(*environment) + 1))
    *environment = without_us(*environment, static_cast<char*>(room));
}

// A call takes the place of the instruction that loads the system call's number. Where the code is not as
// expected, or may not be changed, it is left alone.
void watch_exec(const link_map& map) {
  constexpr uint8_t kCall = 0xe8;
  constexpr size_t kSize = 5;
  const LoadedObject object(map);
  if (own_path[0] != '/' || !after(object.soname(), "libc.so.")) return;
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
