#pragma once

#include "findings/rule.hpp"

namespace rollcage::findings {

inline constexpr Rule kPyCudaPool{
    "pycuda-pool-no-context", Severity::repair,
    "a block of PyCUDA's memory pool was dropped while its thread had no context",
    "free the pool's blocks before Context.pop(), or call the pool's stop_holding() first",
    "When a DeviceMemoryPool with no spare block gets one back, it takes hold of the current context, and "
    "throws if there is none: after Context.pop(), on another thread, or at exit under pycuda.autoinit. That "
    "happens in a destructor, so the process aborts. Rollcage pushes the block's own context while the block "
    "is returned, and the pool goes on pooling. PyCUDA up to 2026.1 is repaired. Under --no-repair the "
    "process aborts, and its post-mortem has this rule."};

inline constexpr Rule kPyCudaContextStack{
    "pycuda-context-not-popped", Severity::error, "PyCUDA aborted because a context was still on its stack",
    "call Context.pop() in a finally block, on the thread that made or pushed the context",
    "Device.make_context(), Context.attach() and Context.push() each put a context on a stack that PyCUDA "
    "keeps for the thread. If the thread or the process ends before it is popped, PyCUDA aborts on "
    "purpose. An exception that skips the pop is the usual cause. The post-mortem names the line that last "
    "made the context current."};

inline constexpr Rule kNumbaContextArgument{
    "numba-context-argument", Severity::repair, "Numba called a function of CUDA 13 without its new argument",
    "upgrade to Numba 0.63 or to a current numba-cuda",
    "Before 0.63, Numba binds the _v2 form of any driver function that has one. A CUDA 13 driver adds "
    "cuCtxGetDevice_v2 and cuCtxSynchronize_v2, which take a context that Numba does not pass, so the "
    "driver reads whatever is in that register and crashes. Rollcage passes the current context, which is "
    "what Numba means. Only a call from Numba whose prototype lacks the argument is changed. Under "
    "--no-repair the call is refused if what it would pass is no context."};

inline constexpr const Rule* kClientRules[] = {&kPyCudaPool, &kPyCudaContextStack, &kNumbaContextArgument};

}  // namespace rollcage::findings
