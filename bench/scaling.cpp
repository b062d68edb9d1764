// scaling [WORD [SCALE]]: the time and peak memory of each reader on an input and on one ten times as large,
// as a Markdown table. WORD picks the shapes that have it in their names, and SCALE enlarges both inputs.

#include <fmt/core.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <optional>

#include "scaling_shapes.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::bench {
namespace {

constexpr int kRepeats = 3;
constexpr unsigned kPatienceSeconds = 60;

struct Cost {
  double input = 0;
  double seconds = 0;
  double memory = 0;  // with the input itself
};

double status_bytes(std::string_view field) {
  const std::string status = *support::read_file("/proc/self/status");
  return 1024 * std::stod(status.substr(status.find(field) + field.size()));
}

Cost cost_of(const Shape& shape, size_t scale) {
  const std::string bytes = shape.make(scale);
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // forgets the peak so far
  const double before = status_bytes("VmRSS:");
  const std::clock_t start = std::clock();
  shape.read(bytes);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const auto size = static_cast<double>(bytes.size());
  return {size, seconds, status_bytes("VmHWM:") - before + size};
}

// In a process of its own, so that no run inherits another's heap. Nothing if it crashed or took too long.
std::optional<Cost> measure(const Shape& shape, size_t scale) {
  int ends[2];
  if (pipe(ends) != 0) return std::nullopt;
  const support::Descriptor from_child(ends[0]);
  Cost cost;
  if (const support::Descriptor to_parent(ends[1]); fork() == 0) {
    alarm(kPatienceSeconds);
    cost = cost_of(shape, scale);
    _exit(write(to_parent.get(), &cost, sizeof cost) < 0);
  }
  wait(nullptr);
  return read(from_child.get(), &cost, sizeof cost) == sizeof cost ? std::optional(cost) : std::nullopt;
}

std::optional<Cost> quickest(const Shape& shape, size_t scale) {
  std::optional<Cost> best = measure(shape, scale);
  for (int run = 1; best && best->seconds < 2 && run < kRepeats; ++run) {
    if (const auto cost = measure(shape, scale); cost && cost->seconds < best->seconds) best = cost;
  }
  return best;
}

bool print_row(const Shape& shape, size_t scale) {
  const auto small = quickest(shape, scale);
  const auto large = small ? quickest(shape, 10 * scale) : std::nullopt;
  if (large) {
    fmt::print("| {} | {:.1f} | {:.0f} | {:.0f} | {:.1f} | {:.1f} | {:.1f} |\n", shape.name,
               large->input / 1e6, large->seconds * 1e3, large->memory / 1e6, large->input / small->input,
               large->seconds / small->seconds, large->memory / small->memory);
  } else {
    fmt::print("| {} | crashed, or took over {} s |\n", shape.name, kPatienceSeconds);
  }
  std::fflush(stdout);
  return large.has_value();
}

}  // namespace
}  // namespace rollcage::bench

int main(int count, char** arguments) {
  std::string scratch = std::filesystem::temp_directory_path() / "rollcage-scaling-XXXXXX";
  if (!mkdtemp(scratch.data()) || chdir(scratch.c_str()) != 0) return 2;
  fmt::print(
      "| Shape | Input, MB | Time, ms | Memory, MB | Input × | Time × | Memory × |\n"
      "|---|--:|--:|--:|--:|--:|--:|\n");
  std::fflush(stdout);
  bool finished = true;
  for (const auto& shape : rollcage::bench::scaling_shapes()) {
    if (count < 2 || shape.name.find(arguments[1]) != shape.name.npos)
      finished &= rollcage::bench::print_row(shape, count > 2 ? std::stoul(arguments[2]) : 1);
  }
  std::filesystem::remove_all(scratch);
  return finished ? 0 : 1;
}
