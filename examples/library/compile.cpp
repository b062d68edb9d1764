// compile ARCHITECTURE: describes a record at run time and compiles a kernel for it. It needs no GPU.

#include <cstdio>
#include <rollcage/compiler.hpp>
#include <rollcage/error.hpp>
#include <rollcage/record.hpp>

namespace rt = rollcage::runtime;

int main(int count, char** arguments) try {
  const rt::Layout vector = rt::Layout::array(rt::Layout::of<float>(), 3);
  const rt::Layout particle =
      rt::Layout::record({{"alive", rt::Layout::of<bool>()}, {"position", vector}, {"velocity", vector}});

  const std::string source = particle.declaration("Particle") + R"(
extern "C" __global__ void advance(Particle* particles, float seconds) {
  Particle& particle = particles[blockIdx.x];
  if (particle.alive) particle.position[threadIdx.x] += seconds * particle.velocity[threadIdx.x];
}
)";
  const auto output = rt::Compiler().compile({.text = source}, count > 1 ? arguments[1] : "sm_90");
  std::printf("%s\ncompiles to a cubin of %zu bytes\n", source.c_str(), output.image.size());
} catch (const rt::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
