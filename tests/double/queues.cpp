// The driver's private record of launches, with other offsets than driver 580's wherever Rollcage searches.
//
// DOUBLE_RECORD spoils it: "absent" keeps none, "noise" fills the structures with random words, "wrong-words"
// has the GPU write other values, and "never-finishes" has it mark no end.

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <random>
#include <string_view>
#include <utility>

#include "double/double.hpp"

namespace cuda_double {

using Clock = std::chrono::steady_clock;

struct Slot {
  explicit Slot(Queue* of) : owner(of) {}

  uint64_t unused[3] = {};
  const void* semaphore = &addresses;
  Queue* owner;
  uint64_t turn = 0;
  alignas(8) uint32_t words[2] = {};
  const void* addresses[4] = {nullptr, words, words + 1, words + 1};
};

struct Entry {
  uint64_t kind = 0;
  const Slot* slot = nullptr;
  uint64_t turn = 0;
  uint64_t unused[2] = {};
};

struct List {
  uint64_t unused[2] = {};
  uint32_t count = 0;
  uint32_t padding = 0x29;
  Entry* entries = own;
  uint32_t capacity = std::size(own);
  uint32_t more_padding = 0x29;
  Entry own[4];
};

struct Queued {
  Slot* slot;
  uint64_t turn;
  Work work;
  bool begun = false;
  Clock::time_point ends;
};

struct Queue {
  CUcontext context;
  CUstream handle;
  const Slot* first_slot = nullptr;
  uint64_t unused[36] = {};
  uint64_t number = 0;
  Queue* next = nullptr;
  Queue* previous = nullptr;
  List* list = new List;
  uint64_t launches = 0;
  std::deque<Slot> slots;
  std::deque<Queued> waiting;
  bool halted = false;
};

namespace {

auto& busy_queues = *new std::vector<Queue*>;

bool is_spoiled(std::string_view how) {
  static const char* const kHow = std::getenv("DOUBLE_RECORD");
  return kHow && how == kHow;
}

Queue* add_queue(CUcontext context, CUstream handle) {
  static uint64_t last_number = 5;
  auto* queue = new Queue{context, handle};
  queue->number = ++last_number;
  Queue** link = &context->queues;
  for (; *link; link = &(*link)->next) queue->previous = *link;
  // Only the default streams are looked for in the chain.
  if (!handle) *link = queue;
  for (int slot = 0; slot < 8; ++slot) queue->slots.emplace_back(queue);
  queue->first_slot = &queue->slots[0];
  return queue;
}

Queue& queue_of(CUstream stream) {
  CUcontext context = context_stack.back();
  if (!context->decoy) context->decoy = new std::pair(context, new List);
  while (!context->queues || !context->queues->next) add_queue(context, nullptr);
  if (stream > CU_STREAM_PER_THREAD)
    return *(stream->queue ? stream->queue : stream->queue = add_queue(context, stream));
  if (stream != CU_STREAM_PER_THREAD) return *context->queues->next;
  static thread_local auto& own = *new std::map<Queue*, Queue*>;
  Queue*& queue = own[context->queues];
  return *(queue ? queue : queue = add_queue(context, nullptr));
}

void write_word(const Queued& queued, uint32_t stage) {
  if (stage == 2 && is_spoiled("never-finishes")) return;
  queued.slot->words[1] = 4 * queued.turn + stage + (is_spoiled("wrong-words") ? 2 : 0);
}

// Returns whether it has more to do.
bool advance(Queue& queue) {
  for (; !queue.halted && !queue.waiting.empty(); queue.waiting.pop_front()) {
    Queued& first = queue.waiting.front();
    if (!std::exchange(first.begun, true)) {
      write_word(first, 1);
      first.ends = Clock::now() + first.work.lasts;
    }
    if (first.ends > Clock::now() || !first.work.gate.is_open()) return true;
    queue.halted = first.work.fault != CUDA_SUCCESS;
    // A store that is refused does not keep its kernel from finishing.
    const bool dumps =
        std::getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION");  // the double's show a warp that is held
    if (!queue.halted || (first.work.fault == CUDA_ERROR_MISALIGNED_ADDRESS && !dumps)) write_word(first, 2);
  }
  return false;
}

}  // namespace

void enqueue(CUstream stream, const Work& work, void** graph_slot) {
  if (is_spoiled("absent")) return;
  Queue& queue = queue_of(stream);
  if (graph_slot && !*graph_slot) *graph_slot = new Slot(nullptr);
  Slot* slot = graph_slot ? static_cast<Slot*>(*graph_slot) : &queue.slots[queue.launches++ % 8];
  queue.list->count = 1;
  queue.list->own[0] = {3, slot, ++slot->turn};
  if (static std::mt19937_64 random(std::random_device{}()); is_spoiled("noise")) {
    Entry& entry = queue.list->own[0];
    entry = {random() % 2 + 2, random() % 2 ? slot : reinterpret_cast<Slot*>(random() >> 17), random()};
    slot->addresses[random() % 3 + 1] = reinterpret_cast<void*>(random() >> 17);
  }
  if (!queue.halted) queue.waiting.push_back({slot, slot->turn, work});
  if (advance(queue) && std::ranges::count(busy_queues, &queue) == 0) busy_queues.push_back(&queue);
}

Queue* reuse_queue(Queue* queue, CUcontext context) {
  if (!queue || queue->halted || !queue->waiting.empty()) return nullptr;
  queue->context = context;
  queue->list->count = 0;
  return queue;
}

void advance_queues() {
  std::erase_if(busy_queues, [](Queue* queue) { return !advance(*queue); });
  // A wait takes the whole context's time, which may be a little less than its queues have counted.
  for (Queue* queue : busy_queues) {
    while (Clock::now() >= queue->context->busy_until && advance(*queue) &&
           queue->waiting.front().work.gate.is_open())
      queue->waiting.front().ends = {};
  }
}

}  // namespace cuda_double

CUresult cuStreamGetId(CUstream stream, unsigned long long* number) {
  const cuda_double::InContextOf its(stream);
  ENTER(cuda_double::usable());
  *number = cuda_double::queue_of(stream).number;
  return CUDA_SUCCESS;
}
