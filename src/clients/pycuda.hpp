#pragma once

#include "clients/host.hpp"
#include "recorder/layout.hpp"

// PyCUDA's two aborts. Neither follows a failed call, so they are foreseen from what it does with contexts.
namespace rollcage::clients {

constexpr uint32_t kContextTraits =
    recorder::bits(recorder::Trait::gets_context, recorder::Trait::creates_context,
                   recorder::Trait::pushes_context, recorder::Trait::leaves_context);

// These are for a successful call that has one of those traits. PyCUDA's first starts the repair of its
// memory pool.
bool is_call_of_pycuda(const Host& host, uint32_t traits, uint64_t return_address);
void follow_pycuda(uint32_t traits, uint64_t site);

}  // namespace rollcage::clients
