#include "intercept/loader/freestanding.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

namespace rollcage::intercept {

size_t length(const char* text) {
  size_t count = 0;
  while (text[count]) ++count;
  return count;
}

const char* after(const char* text, const char* prefix) {
  while (*prefix) {
    if (*text++ != *prefix++) return nullptr;
  }
  return text;
}

bool equal(const char* left, const char* right) {
  const char* rest = after(left, right);
  return rest && !*rest;
}

size_t leading_number(const char* text) {
  const char* hexadecimal = after(text, "0x");
  size_t number = 0;
  for (text = hexadecimal ? hexadecimal : text;; ++text) {
    const char letter = static_cast<char>(*text | 0x20);
    const bool digit = *text >= '0' && *text <= '9';
    if (!digit && !(hexadecimal && letter >= 'a' && letter <= 'f')) return number;
    number = number * (hexadecimal ? 16 : 10) + (digit ? *text - '0' : letter - 'a' + 10);
  }
}

char* append(char* out, const char* text) {
  while (*text) *out++ = *text++;
  *out = 0;
  return out;
}

char* append(char* out, size_t number) {
  if (number >= 10) out = append(out, number / 10);
  const char digit[] = {static_cast<char>('0' + number % 10), 0};
  return append(out, digit);
}

void* allocate(size_t bytes) {
  const long address =
      system_call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return address < 0 ? nullptr : reinterpret_cast<void*>(address);
}

namespace {
bool has_stderr;
}

void note_stderr() {
  has_stderr = system_call(SYS_fcntl, 2, F_GETFD) >= 0;
}

bool started_with_stderr() {
  return has_stderr;
}

void say(const char* first, const char* second) {
  if (!has_stderr) return;
  const char* pieces[] = {"rollcage: ", first, " ", second, "\n"};
  iovec line[5];
  for (size_t index = 0; index < 5; ++index)
    line[index] = {const_cast<char*>(pieces[index]), length(pieces[index])};
  system_call(SYS_writev, 2, line, 5);
}

}  // namespace rollcage::intercept
