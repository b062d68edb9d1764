#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "recorder/other_threads.hpp"
#include "recorder/python_stack.hpp"

namespace rollcage::recorder {

// PyTorch runs a backward pass on a thread of its own for each GPU, while the thread that called backward()
// waits. This asks libtorch which operation and which pass the calling thread is in. Once in each pass it
// looks for the waiting thread: the one that is in autograd's engine, with that pass on its native stack.
class AutogradThread {
 public:
  // What libtorch exports, all of it about the calling thread.
  struct Torch {
    void (*current_node)(void* result);
    int (*pass_number)();
    CPython::Pointer (*nodes_of_pass)();
  };

  // Null unless the calling thread, which has this name, is one of autograd's.
  static std::unique_ptr<AutogradThread> of_this_thread(std::string_view name, const CPython& python);

  AutogradThread(Torch torch, const CPython& python);

  Requester requester(PythonStacks& stacks);

 private:
  using Pointer = CPython::Pointer;

  struct Pass {
    int number = -1;
    Ref lines = 0;
    Pointer thread = nullptr;
  };

  struct Named {
    Pointer virtual_table = nullptr;
    Ref name = 0;
  };

  Pointer current_node();
  Ref name_of(Pointer node);
  Ref name_of_class(Pointer virtual_table);
  Ref python_class_of(Pointer node);
  Pointer current_pass();
  Pass find_waiter(PythonStacks& stacks);

  Torch torch_;
  const CPython& python_;
  OtherThreads threads_;

  enum class Counting : uint8_t { untried, understood, unknown } counting_ = Counting::untried;
  std::unordered_map<Pointer, Ref> names_;  // by virtual table; 0 for a Function written in Python
  size_t object_offset_ = 0;                // in the node of such a Function
  // The operation of the last call.
  Pointer node_ = nullptr;
  int pass_of_node_ = -1;
  Ref operation_ = 0;

  size_t member_offset_ = 0;       // of what nodes_of_pass() gives
  std::array<Pass, 16> passes_{};  // those of several threads take turns
  // The last waiter, which is mostly the next, and where its stack held the pass.
  Pointer waiter_ = nullptr;
  Pointer place_ = nullptr;
  int searches_ = 0;

  std::array<Named, 256> recent_names_;  // in front of names_
};

}  // namespace rollcage::recorder
