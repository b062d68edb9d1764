// lifetimes FIRST_SEED SEEDS: for each seed, threads with no current context make, share, use and drop
// objects at random, and then drop what is left in a random order. The witness judges.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <functional>
#include <mutex>
#include <optional>
#include <random>
#include <thread>

#include "rollcage/runtime.hpp"
#include "runtime/kernels.hpp"
#include "runtime/witness.hpp"

namespace {

namespace rt = rollcage::runtime;

constexpr int kThreads = 4;
constexpr int kStepsPerThread = 400;
constexpr int kRaces = 8;
constexpr size_t kShelfPlaces = 4;
constexpr size_t kElements = 64;

// Objects are used and destroyed outside its locks.
template <class T>
class Shelf {
 public:
  std::optional<T> copy(size_t place) {
    const std::lock_guard lock(mutexes_[place]);
    return objects_[place];
  }
  void put(size_t place, std::optional<T> object) {
    const std::lock_guard lock(mutexes_[place]);
    objects_[place].swap(object);
  }

 private:
  std::mutex mutexes_[kShelfPlaces];
  std::optional<T> objects_[kShelfPlaces];
};

struct World {
  Shelf<rt::Context> contexts;
  Shelf<rt::Stream> streams;
  Shelf<rt::Event> events;
  Shelf<rt::Pool> pools;
  Shelf<rt::Module> modules;
  Shelf<rt::Kernel> kernels;
  Shelf<rt::Buffer> buffers;
  Shelf<rt::View<uint32_t>> views;

  static constexpr size_t kPlaces = 8 * kShelfPlaces;
  void drop(size_t place) {
    size_t shelf = 0;
    const auto drop_from = [&](auto&... shelves) {
      ((shelf++ == place / kShelfPlaces ? shelves.put(place % kShelfPlaces, {}) : void()), ...);
    };
    drop_from(contexts, streams, events, pools, modules, kernels, buffers, views);
  }
};

class Actor {
 public:
  Actor(World& world, unsigned seed) : world_(world), random_(seed) {}

  void step() {
    try {
      if (random_() % 2) make_or_drop();
      if (const auto stream = world_.streams.copy(place())) use(*stream);
    } catch (const rt::Error& error) {
      if (error.rule() != "buffer-released" && error.rule() != "deadline-passed") throw;
    }
  }

 private:
  size_t place() { return random_() % kShelfPlaces; }

  void keep(rt::Buffer buffer) {
    const size_t at = place();
    world_.views.put(at, buffer.view<uint32_t>());
    world_.buffers.put(at, std::move(buffer));
  }

  void make_or_drop() {
    const rt::Context context = world_.contexts.copy(place()).value_or(rt::Context());
    switch (random_() % 10) {
      case 0: return world_.contexts.put(place(), context);
      case 1: return world_.streams.put(place(), rt::Stream(context));
      case 2: return world_.streams.put(place(), rt::Stream(context, rt::Stream::Progress::each_kernel));
      case 3: return world_.pools.put(place(), rt::Pool(context));
      case 4: return world_.modules.put(place(), rt::Module(context, kTestKernels));
      case 5: return keep(rt::Buffer::pinned<uint32_t>(context, kElements));
      case 6:
      case 7:
        if (const auto module = world_.modules.copy(place()))
          world_.kernels.put(place(), rt::Kernel(*module, random_() % 2 ? "store" : "spin"));
        return;
      default: world_.drop(random_() % World::kPlaces);
    }
  }

  void use(const rt::Stream& stream) {
    const auto pool = world_.pools.copy(place());
    const auto kernel = world_.kernels.copy(place());
    const auto event = world_.events.copy(place());
    const auto view = world_.views.copy(place());
    const auto other = world_.views.copy(place());
    const size_t action = random_() % 24;
    if (action < 4 && pool) keep(pool->allocate<uint32_t>(stream, kElements));
    if (action >= 4 && action < 12 && kernel) {
      if (kernel->name() == "spin") stream.launch(*kernel, {}, uint64_t{1'000'000});
      if (kernel->name() == "store" && view) stream.launch(*kernel, {}, *view, 1U);
    }
    if (action >= 12 && action < 16 && view && other) stream.copy(view->subview(0, 8), other->subview(8, 8));
    if (action >= 16 && action < 18 && view) stream.zero(*view);
    if (action == 18) world_.events.put(place(), rt::Event(stream));
    if (action == 19 && event) stream.after(*event);
    if (action == 20 && event) event->wait(std::chrono::seconds(0));
    if (action == 21 && random_() % 4 == 0) stream.wait();
  }

  World& world_;
  std::minstd_rand random_;
};

void on_threads(const std::function<void(int)>& work) {
  std::thread threads[kThreads];
  for (int index = 0; index < kThreads; ++index) threads[index] = std::thread(work, index);
  for (std::thread& thread : threads) thread.join();
}

// The others launch with a view until the first thread's release of its buffer turns them away.
void race_launches_with_release(unsigned seed) {
  const rt::Context context;
  const rt::Pool pool(context);
  const rt::Kernel store(rt::Module(context, kTestKernels), "store");
  const rt::Stream streams[] = {rt::Stream(context), rt::Stream(context)};
  std::minstd_rand random(seed);
  for (int race = 0; race < kRaces; ++race) {
    rt::Buffer buffer = pool.allocate<uint32_t>(streams[0], kElements);
    const rt::View<uint32_t> view = buffer.view<uint32_t>();
    std::atomic<int> launches_left = static_cast<int>(random() % 16);
    on_threads([&](int thread) {
      if (thread == 0) {
        while (launches_left.load(std::memory_order_relaxed) > 0) std::this_thread::yield();
        return buffer.release();
      }
      try {
        for (;; launches_left.fetch_sub(1, std::memory_order_relaxed))
          streams[thread == 1 && race % 2].launch(store, {}, view, 1U);
      } catch (const rt::Error& error) {
        if (error.rule() != "buffer-released") throw;
      }
    });
  }
}

void play(unsigned seed) {
  World world;
  world.streams.put(0, rt::Stream(rt::Context()));
  on_threads([&](int thread) {
    Actor actor(world, seed * kThreads + thread + 1);
    for (int step = 0; step < kStepsPerThread; ++step) actor.step();
  });
  // While a deadline stands missed the library leaks on purpose, so let that work end, and then queue more.
  {
    const rt::Context context;
    witness::finish_all(context.native());
    const rt::Kernel spin(rt::Module(context, kTestKernels), "spin");
    for (size_t place = 0; place < kShelfPlaces; ++place) {
      if (const auto stream = world.streams.copy(place)) stream->launch(spin, {}, uint64_t{1'000'000});
    }
  }
  std::vector<size_t> order(World::kPlaces);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::minstd_rand(seed));
  on_threads([&](int thread) {
    for (size_t at = thread; at < order.size(); at += kThreads) world.drop(order[at]);
  });
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  witness::install();
  const unsigned first = std::stoul(arguments[1]);
  for (unsigned seed = first; seed < first + std::stoul(arguments[2]); ++seed) {
    std::fprintf(stderr, "seed %u\n", seed);
    play(seed);
    race_launches_with_release(seed);
    if (const std::string leaks = witness::leaks(); !leaks.empty()) {
      std::fprintf(stderr, "leaked: %s\n", leaks.c_str());
      return 1;
    }
  }
  std::printf("%lu\n", witness::ordered_releases());
}
