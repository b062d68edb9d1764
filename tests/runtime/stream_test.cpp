#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "runtime/checks.hpp"

namespace rollcage::runtime {
namespace {

using namespace std::chrono_literals;

static_assert(!std::is_constructible_v<Argument, int* const&>);
static_assert(!std::is_constructible_v<Argument, const std::span<int>&>);
static_assert(!std::is_constructible_v<Argument, std::vector<int>::iterator>);
static_assert(!std::is_constructible_v<Argument, std::reference_wrapper<int>>);
static_assert(!std::is_constructible_v<Argument, std::initializer_list<int>>);
static_assert(std::is_constructible_v<Argument, const std::array<int, 4>&>);

using DriverLaunch = OnDriver;
using GpuLaunch = OnDriver;

TEST_F(DriverLaunch, ArgumentsArrive) {
  const Buffer buffer = pool.allocate<uint32_t>(stream, 2);
  const View<uint32_t> second = buffer.view<uint32_t>(4, 1);
  const std::vector<Argument> list{second, 8};
  stream.launch(store, {}, buffer, 7);
  stream.launch_list(store, {}, list);
  uint32_t values[2] = {};
  stream.read(values, buffer.view<uint32_t>());
  EXPECT_EQ(values[0] * 10 + values[1], 78U);
  stream.launch(store, {}, reinterpret_cast<uintptr_t>(stream.use(buffer.view())), 9);
  EXPECT_EQ(first_of(buffer), 9U);
}

TEST_F(DriverLaunch, AListOutlivesWhatItWasMadeFrom) {
  std::vector<Buffer> buffers(1);
  buffers[0] = pool.allocate<uint32_t>(stream, 2);
  View<uint32_t> view = buffers[0].view<uint32_t>(0, 1);
  const std::vector<Argument> of_view{view, 7};
  const std::vector<Argument> of_buffer{buffers[0], 8};
  view = buffers[0].view<uint32_t>(4, 1);
  buffers.resize(100);
  stream.launch_list(store, {}, of_view);
  EXPECT_EQ(first_of(buffers[0]), 7U);
  stream.launch_list(store, {}, of_buffer);
  EXPECT_EQ(first_of(buffers[0]), 8U);
  buffers.clear();
  EXPECT_RULE(stream.launch_list(store, {}, of_buffer), "buffer-released");
}

TEST_F(DriverLaunch, ADimensionDoesNotWrap) {
  EXPECT_RULE(stream.launch(nothing, {.grid = (size_t{1} << 32) + 1}), "launch-dimensions");
  EXPECT_RULE(stream.launch(nothing, {.block = {1, int64_t{1} - (int64_t{1} << 32)}}), "launch-dimensions");
  stream.launch(nothing, {.grid = {size_t{2}, 3, 'a'}});
}

TEST_F(DriverLaunch, ALongListArrives) {
  std::string ptx = kTestKernels;
  for (int extra = 0; extra < 30; ++extra)
    ptx.insert(ptx.find(") {"), ", .param .u64 extra" + std::to_string(extra));
  const Buffer buffer = pool.allocate<uint32_t>(stream, 1);
  std::vector<Argument> list(32, buffer);
  list[1] = 6;
  stream.launch_list(Kernel(Module(context, ptx), "store"), {}, list);
  EXPECT_EQ(first_of(buffer), 6U);
}

TEST_F(DriverLaunch, ArgumentsAreChecked) {
  const Kernel wide(module, "wide");
  const auto doubles = [](size_t count) { return Record(Layout::array(Layout::of<double>(), count)); };
  stream.launch(nothing, {});
  stream.launch(wide, {}, doubles(3));
  stream.launch(wide, {}, std::array<double, 3>{});
  EXPECT_RULE(stream.launch(nothing, {}, 1), "argument-mismatch");
  EXPECT_RULE(stream.launch(store, {}, nullptr), "argument-mismatch", "is 1, and the kernel takes 2");
  EXPECT_RULE(stream.launch(store, {}, nullptr, 1.0), "argument-mismatch", "argument 2 is 8 bytes");
  EXPECT_RULE(stream.launch(wide, {}, doubles(4095)), "argument-mismatch", "32,760 bytes");
  EXPECT_RULE(stream.launch(wide, {}, doubles(4096)), "parameter-limit",
              "32,768 bytes by value, and a launch can carry at most 32,764");
}

TEST_F(DriverLaunch, ShapesAreExplained) {
  stream.launch(nothing, {.grid = {2, 3}, .block = 1024, .shared_bytes = 48 << 10});
  EXPECT_RULE(stream.launch(nothing, {.grid = 0}), "launch-dimensions");
  EXPECT_RULE(stream.launch(nothing, {.block = {32, 33}}), "launch-dimensions");
  EXPECT_RULE(stream.launch(nothing, {.shared_bytes = 1 << 20}), "shared-memory-limit");
  EXPECT_RULE(nothing.cooperative(0), "launch-dimensions");
  EXPECT_RULE(nothing.cooperative(32, 1 << 20), "shared-memory-limit");
}

TEST_F(DriverLaunch, ACooperativeGridIsTheLargestThatFits) {
  Launch launch = nothing.cooperative(256);
  stream.launch(nothing, launch);
  ++launch.grid.x;
  EXPECT_RULE(stream.launch(nothing, launch), "cooperative-grid-too-large");
}

TEST_F(DriverLaunch, ADeadlineNamesTheUnfinishedKernel) {
  stream.launch(nothing, {});
  stream.wait(60s);
  stream.launch(spin, {}, 500 * kMillisecond);
  const Event spun(stream);
  EXPECT_RULE(stream.wait(10ms), "deadline-passed", "kernel spin is");
  stream.launch(nothing, {});
  EXPECT_RULE(stream.wait(0s), "deadline-passed", "at least one of 2 kernels");
  EXPECT_RULE(spun.wait(-1s), "deadline-passed", "kernel spin is");
  spun.wait(std::chrono::hours::max());
  EXPECT_TRUE(spun.done());
}

// The double has one clock for all the events of a context.
TEST_F(GpuLaunch, MarksTellWhichKernelItIs) {
  const Stream marked(context, Stream::Progress::each_kernel);
  for (int count = 0; count < 100; ++count) marked.launch(nothing, {});
  marked.launch(spin, {}, 500 * kMillisecond);
  for (int count = 0; count < 100; ++count) marked.launch(nothing, {});
  EXPECT_RULE(marked.wait(100ms), "deadline-passed", "kernel spin is");
  marked.wait();
}

TEST_F(DriverLaunch, MarksLeaveOutWhatComesLater) {
  const Stream marked(context, Stream::Progress::each_kernel);
  marked.launch(spin, {}, 500 * kMillisecond);
  marked.launch(nothing, {});
  EXPECT_RULE(marked.wait(1ms), "deadline-passed", "kernel spin is");
  marked.wait();
}

TEST_F(DriverLaunch, AnEventOrdersTwoStreams) {
  const Buffer buffer = pool.allocate<uint32_t>(stream, 1);
  const Stream other(context);
  other.launch(spin, {}, 50 * kMillisecond);
  other.launch(store, {}, buffer, 3);
  stream.after(Event(other));
  EXPECT_EQ(first_of(buffer), 3U);
}

TEST(DriverContext, TheThreadKeepsItsOwn) {
  const auto current = [] {
    CUcontext context = nullptr;
    raw("cuCtxGetCurrent", &context);
    return context;
  };
  const auto work = [] {
    const Objects objects;
    objects.stream.launch(objects.store, {}, objects.pool.allocate(objects.stream, 4), 1);
    EXPECT_RULE(objects.stream.launch(objects.store, {}), "argument-mismatch");
    objects.stream.wait();
  };
  work();
  EXPECT_EQ(current(), nullptr);
  CUcontext own = nullptr;
  ASSERT_EQ(raw("cuCtxCreate_v4", &own, nullptr, 0, 0), 0);
  work();
  EXPECT_EQ(current(), own);
  raw("cuCtxDestroy_v2", own);
  EXPECT_RULE(Context(1000), "cuda-unavailable", "no device 1000");
}

// One of everything, with work still queued.
struct Everything : Objects {
  explicit Everything(uint64_t busy_for = kMillisecond) {
    stream.launch(spin, {}, busy_for);
    other.copy(pinned.view(), buffer.view());
    stream.copy(buffer.view(), pinned.view());
  }
  Stream other{context, Stream::Progress::each_kernel};
  Buffer buffer = pool.allocate(stream, 64);
  Buffer pinned = Buffer::pinned(context, 64);
  Event event{stream};
};

// 0 if the check holds in a forked child, and does not hang there.
template <class Check>
int status_of_child(Check check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// test_runtime.py gives each of these a process of its own.

TEST(Ending, InAForkedChild) {
  auto all = std::make_unique<Everything>();
  const int status = status_of_child([&] {
    const bool refused = throws([&] { all->stream.wait(); }, "use-after-fork") &&
                         throws([&] { all->pinned.view().get(0); }, "use-after-fork") &&
                         throws([] { Context(); }, "use-after-fork");
    all.reset();
    return refused;
  });
  EXPECT_EQ(status, 0);
  all->other.wait();
  all->stream.launch(all->store, {}, all->buffer, 5);
  EXPECT_EQ(all->first_of(all->buffer), 5U);
}

// The double is told to start slowly, so that the fork finds the other thread inside cuInit.
TEST(SlowStart, AChildForkedMeanwhileIsRefused) {
  const std::jthread starter([] { const Context first; });
  while (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) std::this_thread::sleep_for(50ms);
  EXPECT_EQ(status_of_child([] { return throws([] { Context(); }, "use-after-fork"); }), 0);
}

// Made before the driver starts, and so destroyed after it has shut down.
std::unique_ptr<Everything> global;

TEST(Ending, AtExit) {
  global = std::make_unique<Everything>();
  static const Everything kLocal;
  std::thread([] { thread_local const Everything kOfThread; }).join();
  EXPECT_EQ(global->context.native(), kLocal.context.native());
}

TEST(Ending, AfterOtherCodeResetsTheContext) {
  auto all = std::make_unique<Everything>();
  ASSERT_EQ(raw("cuDevicePrimaryCtxReset_v2", 0), 0);
  EXPECT_RULE(all->stream.wait(), "context-destroyed");
  const Everything fresh;
  EXPECT_RULE(all->event.done(), "context-destroyed");
  EXPECT_RULE(all->pinned.view().get(0), "context-destroyed");
  EXPECT_RULE(fresh.stream.after(all->event), "context-destroyed");
  EXPECT_RULE(fresh.stream.zero(all->buffer.view()), "context-destroyed");
  EXPECT_RULE(fresh.stream.launch(all->nothing, {}), "context-destroyed");
  all.reset();
  fresh.stream.wait();
}

TEST(Ending, AfterAFault) {
  const Everything all;
  all.stream.wait();
  all.stream.launch(all.store, {}, nullptr, 1);
  EXPECT_RULE(all.stream.wait(), "device-fault", "unfinished store");
  EXPECT_RULE(all.stream.launch(all.store, {}, nullptr, 1), "device-fault", "unfinished store");
}

TEST(Ending, AfterAMissedDeadlineNothingWaits) {
  CUevent end_of_spin = nullptr;
  {
    const Everything all(3000 * kMillisecond);
    raw("cuCtxSetCurrent", all.context.native());
    raw("cuEventCreate", &end_of_spin, 0);
    raw("cuEventRecord", end_of_spin, all.stream.native());
    EXPECT_RULE(all.stream.wait(1ms), "deadline-passed");
  }
  EXPECT_EQ(raw("cuEventQuery", end_of_spin), CUDA_ERROR_NOT_READY);
  {
    const Context again;
    const Stream stream(again);
    stream.zero(Buffer::pinned(again, 64).view());
  }
  EXPECT_EQ(raw("cuEventQuery", end_of_spin), CUDA_ERROR_NOT_READY);
}

}  // namespace
}  // namespace rollcage::runtime
