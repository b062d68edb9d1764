// rollcage-dump fault|warps FILE: says what a GPU core dump shows. It writes pairs of fields, each ending in
// a NUL:
// "=LABEL" and "=TEXT" for a detail, "kernel" and "=SYMBOL", or "error" and "=CAUSE".

#include <fmt/core.h>
#include <unistd.h>

#include "diagnose/dump/describe.hpp"
#include "support/file.hpp"

int main(int count, char** arguments) {
  using namespace rollcage;
  if (count != 3) return 2;
  std::string reply;
  const auto add = [&](std::string_view label, std::string_view text) {
    reply += fmt::format("{1}{0}={2}{0}", '\0', label, text);
  };
  const auto bytes = support::read_file(arguments[2]);
  const auto dump = bytes ? formats::read_gpu_dump(*bytes) : bytes.error();
  if (dump) {
    const auto summary = arguments[1] == std::string_view("fault") ? diagnose::describe_fault(*dump)
                                                                   : diagnose::describe_warps(*dump);
    for (const std::string& kernel : summary.kernels) add("kernel", kernel);
    for (const findings::Detail& detail : summary.details) add("=" + detail.label, detail.text);
  } else {
    add("error", dump.error().message);
  }
  return support::write_all(STDOUT_FILENO, reply) ? 0 : 1;
}
