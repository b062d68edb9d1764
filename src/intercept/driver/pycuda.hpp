#pragma once

#include "intercept/driver/call.hpp"

// PyCUDA's two aborts. Neither follows a failed call, so they are foreseen from what it does with contexts.
namespace rollcage::intercept::driver {

// What a successful call did for its thread.
enum class ContextUse { obtained, made, pushed, left };

// Does nothing unless the caller is PyCUDA, whose first context starts the repair of its memory pool.
void follow_pycuda(Call& call, ContextUse use);

// Adds that to another handler.
template <ContextUse Use, class Base = Handler>
class Follow : public Base {
 public:
  using Base::Base;
  void update(Call& call) override {
    Base::update(call);
    follow_pycuda(call, Use);
  }
};

template <class Base = Handler>
using Obtains = Follow<ContextUse::obtained, Base>;
template <class Base = Handler>
using Makes = Follow<ContextUse::made, Base>;
using Pushes = Follow<ContextUse::pushed>;
template <class Base>
using Leaves = Follow<ContextUse::left, Base>;

}  // namespace rollcage::intercept::driver
