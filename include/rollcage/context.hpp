#pragma once

#include <string>

#include "rollcage/detail.hpp"

struct CUctx_st;

namespace rollcage::runtime {

// A device's primary context, the one that the CUDA runtime and the frameworks use too. Every call makes it
// current for its own duration and then puts back what the thread had.
//
// Context, Stream, Event, Pool, Module and Kernel are shared references: a copy is the same object, each
// keeps its owner alive, and any thread may use or drop one.
class ROLLCAGE_API Context {
 public:
  explicit Context(int device = 0);

  int device() const;
  // "sm_90", as Compiler::compile takes it.
  std::string architecture() const;
  CUctx_st* native() const;

 private:
  friend detail::Access;
  detail::Handle<detail::ContextState> state_;
};

}  // namespace rollcage::runtime
