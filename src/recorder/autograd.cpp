#include "recorder/autograd.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "recorder/store.hpp"
#include "support/spread.hpp"
#include "support/symbol.hpp"
#include "support/text.hpp"

namespace rollcage::recorder {
namespace {

// A PyTorch before 2.3 has no such function, and is not searched for ever.
constexpr char kEngineFunction[] = "_engine_run_backward";
constexpr int kFruitlessSearches = 16;

constexpr size_t kLargestObject = 1024;

// A std::shared_ptr, or in later versions a c10::intrusive_ptr, which leaves the second word alone. Both keep
// their count after a virtual table's pointer.
struct NodeReference {
  explicit NodeReference(void (*get)(void*)) { get(this); }

  std::atomic_ref<int32_t> count() const {
    return std::atomic_ref(*reinterpret_cast<int32_t*>((block ? block : node) + sizeof(void*)));
  }

  char* node = nullptr;
  char* block = nullptr;
};

std::string class_of(CPython::Pointer virtual_table) {
  const CPython::Pointer type_info = peek_pointer(virtual_table - sizeof(void*));
  std::string name = type_info ? peek_text(peek_pointer(type_info + sizeof(void*))) : "";
  if (name.starts_with('*')) name.erase(0, 1);  // it is local to its file
  if (!name.empty()) name = support::demangled("_Z" + name);
  for (const std::string_view space : {"torch::autograd::", "generated::"}) {
    if (name.starts_with(space)) name.erase(0, space.size());
  }
  return name;
}

std::string python_type_of(const CPython& python, CPython::Pointer object) {
  const CPython::Pointer type = object ? peek_pointer(object + python.type_offset()) : nullptr;
  return type ? peek_text(peek_pointer(type + python.type_name_offset())) : "";
}

}  // namespace

std::unique_ptr<AutogradThread> AutogradThread::of_this_thread(std::string_view name, const CPython& python) {
  if (!name.starts_with("pt_autograd_") || !python.thread()) return nullptr;
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (!library) dlerror();
  Torch torch{};
  const bool complete =
      library &&
      support::find_symbol(torch.current_node, "_ZN5torch8autograd16get_current_nodeEv", library) &&
      support::find_symbol(torch.pass_number, "_ZN5torch8autograd25get_current_graph_task_idEv", library) &&
      support::find_symbol(torch.nodes_of_pass, "_ZN5torch8autograd37get_current_graph_task_nodes_in_graphEv",
                           library);
  return complete ? std::make_unique<AutogradThread>(torch, python) : nullptr;
}

AutogradThread::AutogradThread(Torch torch, const CPython& python)
    : torch_(torch), python_(python), threads_(python, kEngineFunction) {}

// The engine holds the node while it runs, so the reference that we are given is never the last.
CPython::Pointer AutogradThread::current_node() {
  if (counting_ == Counting::unknown) return nullptr;
  const NodeReference reference(torch_.current_node);
  if (!reference.node) return nullptr;
  if (counting_ == Counting::untried) {
    const int32_t before = reference.count();
    const bool rose = NodeReference(torch_.current_node).count() == before + 1;
    counting_ = rose ? Counting::understood : Counting::unknown;
    if (!rose) return nullptr;
    --reference.count();
  }
  --reference.count();
  return reference.node;
}

// The node's own name() would take the GIL. It gives the class of an object that the node points to.
[[gnu::noinline]] Ref AutogradThread::python_class_of(Pointer node) {
  for (; object_offset_ < kLargestObject; object_offset_ += sizeof(Pointer)) {
    const std::string name = python_type_of(python_, peek_pointer(node + object_offset_));
    if (name.ends_with("Backward")) return intern(name);
  }
  return intern("autograd.Function");
}

[[gnu::noinline]] Ref AutogradThread::name_of_class(Pointer virtual_table) {
  const auto [known, is_new] = names_.try_emplace(virtual_table);
  if (is_new) {
    const std::string name = class_of(virtual_table);
    if (name != "PyNode") known->second = intern(name.empty() ? "autograd" : name);
  }
  return known->second;
}

inline Ref AutogradThread::name_of(Pointer node) {
  const Pointer virtual_table = *reinterpret_cast<const Pointer*>(node);
  Named& known =
      recent_names_[support::spread(reinterpret_cast<uint64_t>(virtual_table), recent_names_.size())];
  if (known.virtual_table != virtual_table) [[unlikely]]
    known = {virtual_table, name_of_class(virtual_table)};
  return known.name ? known.name : python_class_of(node);
}

// libtorch gives one of its members. It starts with a weak pointer to itself.
CPython::Pointer AutogradThread::current_pass() {
  const Pointer member = torch_.nodes_of_pass();
  for (size_t offset = sizeof(Pointer); !member_offset_ && offset < kLargestObject;
       offset += sizeof(Pointer)) {
    if (peek_pointer(member - offset) == member - offset) member_offset_ = offset;
  }
  return member_offset_ ? member - member_offset_ : nullptr;
}

[[gnu::noinline]] AutogradThread::Pass AutogradThread::find_waiter(PythonStacks& stacks) {
  if (!python_.thread() || (!threads_.has_seen_function() && searches_ == kFruitlessSearches)) return {};
  searches_ = std::min(searches_ + 1, kFruitlessSearches);
  const Pointer pass = current_pass();
  if (!pass) return {};
  if (place_ && peek_pointer(place_) == pass) {
    if (const Ref lines = stacks.capture(threads_.blocked_frames(waiter_)))
      return {.lines = lines, .thread = waiter_};
  }

  std::vector<Pass> waiting;
  std::vector<Pass> holding;
  for (const Pointer thread : threads_.list()) {
    const Pass found{.lines = stacks.capture(threads_.blocked_frames(thread)), .thread = thread};
    if (!found.lines) continue;
    waiting.push_back(found);
    if (const Pointer place = threads_.find_on_stack(thread, pass)) {
      holding.push_back(found);
      waiter_ = thread;
      place_ = place;
    }
  }
  if (holding.size() == 1) return holding.front();
  // A stack may keep the address of a pass that is over.
  place_ = nullptr;
  // A checkpoint starts a pass of its own on this thread, within one that another waits for.
  const bool nested = holding.empty() && python_.is_running_code();
  return nested && waiting.size() == 1 ? waiting.front() : Pass{};
}

[[gnu::hot]] Requester AutogradThread::requester(PythonStacks& stacks) {
  const int number = torch_.pass_number();
  if (number == -1) return {};
  Pass& pass = passes_[static_cast<unsigned>(number) % passes_.size()];
  if (pass.number != number) {
    pass = find_waiter(stacks);
    pass.number = number;
  }
  // All nodes of a pass exist at its start, so no two share an address.
  if (const Pointer node = current_node(); node != node_ || number != pass_of_node_) {
    operation_ = node ? name_of(node) : 0;
    node_ = node;
    pass_of_node_ = number;
  }
  return {operation_, pass.lines, pass.thread};
}

}  // namespace rollcage::recorder
