// A kernel that takes a second, and a wait that allows it a twentieth of that.

#include <cstdio>
#include <rollcage/runtime.hpp>

namespace rt = rollcage::runtime;
using namespace std::chrono_literals;

constexpr char kPtx[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry spin(.param .u64 duration) {
  .reg .b64 %start, %passed, %duration;
  .reg .pred %more;
  ld.param.u64 %duration, [duration];
  mov.u64 %start, %globaltimer;
loop:
  mov.u64 %passed, %globaltimer;
  sub.u64 %passed, %passed, %start;
  setp.lt.u64 %more, %passed, %duration;
  @%more bra loop;
  ret;
}
)";

int main() try {
  const rt::Context context;
  const rt::Stream stream(context);
  // The kernel keeps its module alive, and the module its context.
  const rt::Kernel spin(rt::Module(context, kPtx), "spin");

  stream.launch(spin, {}, std::chrono::nanoseconds(1s).count());
  try {
    stream.wait(50ms);
  } catch (const rt::Error& error) {
    if (error.rule() != "deadline-passed") throw;
    std::puts(error.what());
    stream.wait();
    std::puts("finished after all");
  }
} catch (const rt::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
