// Passes a cooperative kernel a record of 2,000 fields nested 8 deep and another of 133 MB, and checks every
// value that comes back. Given an architecture such as sm_90, it only compiles, and needs no GPU.

#include <cstdio>
#include <cstring>
#include <rollcage/runtime.hpp>

namespace rt = rollcage::runtime;
using rt::Layout;

namespace {

constexpr int kDepth = 8;
constexpr int kFieldsPerLevel = 250;
constexpr size_t kCells = 33'250'000;

// Calls `use` with a zero of the field's type.
template <class Use>
void with_type_of(size_t field, Use use) {
  switch (field % 5) {
    case 0: return use(uint8_t{});
    case 1: return use(double{});
    case 2: return use(int16_t{});
    case 3: return use(float{});
    default: return use(int64_t{});
  }
}

// Each level has its own fields and, but for the last, a record named `inner`.
Layout settings_layout(int level = 1) {
  Layout::Fields fields;
  for (int field = 0; field < kFieldsPerLevel; ++field) {
    with_type_of(field, [&](auto zero) {
      fields.emplace_back("field_" + std::to_string(field), Layout::of<decltype(zero)>());
    });
  }
  if (level < kDepth) fields.emplace_back("inner", settings_layout(level + 1));
  return Layout::record(std::move(fields));
}

std::vector<std::string> settings_paths() {
  std::vector<std::string> paths;
  std::string prefix;
  for (int level = 0; level < kDepth; ++level, prefix += "inner.") {
    for (int field = 0; field < kFieldsPerLevel; ++field)
      paths.push_back(prefix + "field_" + std::to_string(field));
  }
  return paths;
}

// One thread sums the settings and steps each on. After a barrier across the grid, all use that sum.
std::string kernel_source(const Layout& settings, const Layout& world,
                          const std::vector<std::string>& paths) {
  // The compiler's time grows much faster than a function's length, so the fields go in small groups.
  constexpr size_t kGroup = 50;
  std::string groups;
  std::string calls;
  for (size_t first = 0; first < paths.size(); first += kGroup) {
    const std::string name = "sum_from_" + std::to_string(first);
    groups.append("__device__ __noinline__ unsigned ").append(name).append("(Settings& s) {\n  return 0");
    for (size_t index = first; index < first + kGroup; ++index)
      groups.append("\n    + unsigned(s.").append(paths[index]).append("++)");
    groups += ";\n}\n";
    calls.append(" + ").append(name).append("(settings)");
  }
  return "#include <cooperative_groups.h>\n" + settings.declaration("Settings") + world.declaration("World") +
         groups + R"(
extern "C" __global__ void step(Settings& settings, World& world) {
  const auto grid = cooperative_groups::this_grid();
  if (grid.thread_rank() == 0) world.sum = 0)" +
         calls + R"(;
  grid.sync();
  for (size_t cell = grid.thread_rank(); cell < sizeof world.cells / sizeof *world.cells; cell += grid.size())
    world.cells[cell] = 3 * world.cells[cell] + world.sum;
}
)";
}

void run(const rt::Context& context, const rt::Kernel& step, rt::Record& settings, rt::Record& world) {
  const rt::Stream stream(context);
  const rt::Pool pool(context);
  const rt::Buffer device_settings = pool.allocate(stream, settings.layout().size());
  const rt::Buffer device_world = pool.allocate(stream, world.layout().size());
  stream.write(device_settings.view(), settings.bytes());
  stream.write(device_world.view(), world.bytes());

  const rt::Launch whole_gpu = step.cooperative(256);
  try {
    stream.launch(step, whole_gpu, device_settings, world);
  } catch (const rt::Error& error) {
    std::printf("by value:\n%s\n", error.what());
  }
  stream.launch(step, whole_gpu, device_settings, device_world);
  stream.wait(std::chrono::minutes(1));
  std::printf("by reference: ran on %u blocks\n", whole_gpu.grid.x);

  stream.read(settings.bytes(), device_settings.view());
  stream.read(world.bytes(), device_world.view());
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> paths = settings_paths();
  rt::Record settings(settings_layout());
  rt::Record world(Layout::record(
      {{"sum", Layout::of<uint32_t>()}, {"cells", Layout::array(Layout::of<uint32_t>(), kCells)}}));
  std::printf("settings: %zu fields, %d deep; world: %zu bytes\n", paths.size(), kDepth,
              world.layout().size());

  const rt::Compiler::Source source{.text = kernel_source(settings.layout(), world.layout(), paths)};
  if (count > 1) {
    std::printf("compiled to %zu bytes\n", rt::Compiler().compile(source, arguments[1]).image.size());
    return 0;
  }
  const rt::Context context;
  const rt::Module module(context, rt::Compiler().compile(source, context.architecture()).image);

  uint32_t sum = 0;
  for (size_t index = 0; index < paths.size(); ++index) {
    with_type_of(index, [&](auto zero) { settings.set<decltype(zero)>(paths[index], index % 199); });
    sum += index % 199;
  }
  // A path is looked up once for the array, not once for each of its elements.
  std::byte* const cells = &world.bytes()[world.layout().offset("cells")];
  for (uint32_t cell = 0; cell < kCells; ++cell) std::memcpy(cells + cell * sizeof cell, &cell, sizeof cell);

  run(context, rt::Kernel(module, "step"), settings, world);

  size_t wrong = world.get<uint32_t>("sum") != sum;
  for (size_t index = 0; index < paths.size(); ++index) {
    with_type_of(index, [&](auto zero) {
      using Type = decltype(zero);
      wrong += settings.get<Type>(paths[index]) != static_cast<Type>(index % 199 + 1);
    });
  }
  for (uint32_t cell = 0; cell < kCells; ++cell) {
    const uint32_t expected = 3 * cell + sum;
    wrong += std::memcmp(cells + cell * sizeof cell, &expected, sizeof expected) != 0;
  }
  std::printf("checked %zu values: %zu wrong\n", 1 + paths.size() + kCells, wrong);
  return wrong == 0 ? 0 : 1;
} catch (const rt::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
