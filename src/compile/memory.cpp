#include "compile/memory.hpp"

#include <unistd.h>

#include <algorithm>

#include "formats/bytes.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::compile {
namespace {

// The first number after `label` in a file.
std::optional<uint64_t> number_in(const std::string& path, std::string_view label = "") {
  const auto text = support::read_file(path);
  const size_t at = text ? text->find(label) : std::string::npos;
  if (at == std::string::npos) return std::nullopt;
  return formats::leading_number(formats::slice(*text, text->find_first_not_of(" \t", at + label.size())));
}

// Pages of files do not count as used, since the kernel gives them up first.
uint64_t room_in_group(const std::string& limit_file, const std::string& stat_file,
                       std::string_view used_label) {
  const auto limit = number_in(limit_file);
  return limit ? *limit - std::min(*limit, number_in(stat_file, used_label).value_or(0)) : formats::kHugeSize;
}

}  // namespace

uint64_t private_memory(pid_t process) {
  const auto text = support::read_file("/proc/" + std::to_string(process) + "/statm");
  const auto pages = support::split(text ? std::string_view(*text) : "", ' ');
  if (pages.size() < 3) return 0;
  const uint64_t resident = formats::leading_number(pages[1]).value_or(0);
  return (resident - std::min(resident, formats::leading_number(pages[2]).value_or(0))) * getpagesize();
}

uint64_t free_memory() {
  uint64_t room = formats::saturating_multiply(
      number_in("/proc/meminfo", "MemAvailable:").value_or(formats::kHugeSize), 1024);
  const auto groups = support::read_file("/proc/self/cgroup");
  for (const std::string_view line : support::split(groups ? std::string_view(*groups) : "", '\n')) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == line.npos) continue;
    for (std::string group = std::string(line.substr(line.rfind(':') + 1)) + "/";
         group.find('/') != group.npos;) {
      group.resize(group.rfind('/'));
      const std::string files = (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory") + group + "/memory.";
      room = std::min(room, room_in_group(files + (unified ? "max" : "limit_in_bytes"), files + "stat",
                                          unified ? "anon " : "total_rss "));
    }
  }
  return room;
}

}  // namespace rollcage::compile
