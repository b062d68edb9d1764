#include <condition_variable>
#include <deque>
#include <thread>

#include "double/double.hpp"

namespace cuda_double {
namespace {

struct CallbackThread {
  [[noreturn]] void serve() {
    for (std::unique_lock lock(own_mutex);; --pending_callbacks) {
      arrived.wait(lock, [&] { return !waiting.empty(); });
      const std::function<void()> callback = std::move(waiting.front());
      waiting.pop_front();
      lock.unlock();
      callback();
      lock.lock();
    }
  }

  std::mutex own_mutex;
  std::condition_variable arrived;
  std::deque<std::function<void()>> waiting;
};

}  // namespace

void queue_callback(std::function<void()> callback) {
  static auto& thread = *[] {
    auto* made = new CallbackThread;
    std::thread(&CallbackThread::serve, made).detach();
    return made;
  }();
  const std::lock_guard lock(thread.own_mutex);
  ++pending_callbacks;
  thread.waiting.push_back(std::move(callback));
  thread.arrived.notify_one();
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  ENTER(usable());
  crash_unless_alive(stream);
  if (!capture(stream, {.type = CU_GRAPH_NODE_TYPE_HOST, .host = {function, data}}))
    queue_callback([=] { function(data); });
  return CUDA_SUCCESS;
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned /*flags*/) {
  ENTER(usable());
  crash_unless_alive(stream);
  queue_callback([=] { callback(stream, CUDA_SUCCESS, data); });
  return CUDA_SUCCESS;
}
