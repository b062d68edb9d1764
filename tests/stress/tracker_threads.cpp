// The tracker alone under ThreadSanitizer, where no driver's lock can hide a race. Threads pass a few ranges
// and handles round as a driver would, so one is often issued again before its end has been told.

#include <cstdio>
#include <random>
#include <thread>

#include "tracker/tracker.hpp"

namespace {

using namespace rollcage::tracker;

Tracker tracker;
std::array<std::atomic<bool>, 48> issued;
std::atomic<int> lost;

void work(unsigned seed) {
  std::mt19937 random(seed);
  for (uint64_t tick = 1; tick <= 1500; ++tick) {
    const size_t place = random() % issued.size();
    if (issued[place].exchange(true)) continue;
    const uint64_t base = (place + 1) << 12;
    const Moment now{"call", 0, tick};
    Blocks::LiveBlock added;
    tracker.device.add_pooled(tracker.begin_life(now).serial, now, base, random() % 8 ? 4096U : 512U, 0,
                              added);
    tracker.objects.add({tracker.begin_life(now), Kind::stream, base});
    // Fresh ranges bring on the sweep of old ones.
    const uint64_t fresh = (uint64_t{seed + 1} << 32) + tick;
    tracker.device.add({tracker.begin_life(now), Memory::device, fresh, 1});
    tracker.device.end_range(fresh, 1, now, tracker.next_serial());
    std::this_thread::yield();

    const Blocks::LiveBlock seen = tracker.device.find_live(base);
    const auto block = tracker.device.find(base + 100);
    const auto stream = tracker.objects.find(base);
    const bool alive = seen.still_holds(base + 100) && block && !block->ended && stream && !stream->ended;
    const uint64_t before = tracker.next_serial();
    issued[place] = false;
    if (!alive) {
      ++lost;
      continue;
    }
    std::this_thread::yield();
    tracker.device.end(seen, now);
    tracker.end(Kind::stream, base, now, before);
  }
}

}  // namespace

int main() {
  {
    std::vector<std::jthread> threads;
    for (unsigned seed = 0; seed < 32; ++seed) threads.emplace_back(work, seed);
  }
  int left_alive = 0;
  for (size_t place = 1; place <= issued.size(); ++place)
    left_alive += tracker.device.find_live(place << 12) ? 1 : 0;
  std::printf("%d lost, %d left alive\n", lost.load(), left_alive);
}
