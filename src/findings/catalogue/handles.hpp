#pragma once

#include "findings/rule.hpp"

namespace rollcage::findings {

inline constexpr Rule kStreamDestroyed{
    "stream-destroyed", Severity::error, "a stream was used after it or its context was destroyed",
    "keep a stream, and its context, alive until its last use",
    "The driver follows a stream handle without checking it, so the call would read freed memory and "
    "usually crash. A stream also ends with its context: by cuCtxDestroy, by a device reset, or by the "
    "last release of a primary context. Finalizers that run after the context has gone are a common cause. "
    "The call is refused."};

inline constexpr Rule kEventDestroyed{
    "event-destroyed", Severity::error, "an event was used after it or its context was destroyed",
    "keep an event, and its context, alive until its last use",
    "The driver follows an event handle without checking it. An event also ends with the context that was "
    "current when it was made, and needs no cuEventDestroy after that. The call is refused."};

inline constexpr Rule kContextDestroyed{
    "context-destroyed", Severity::error, "a destroyed context was used or is still current",
    "make a live context current; after a reset, retain the primary context again",
    "Making a destroyed context current, or destroying it again, can corrupt the heap, and is refused. A "
    "context that is destroyed or reset also stays current on other threads, whose next call that needs it "
    "fails with the driver's own code. Asking after a context, with cuCtxGetId or cuCtxGetApiVersion, is "
    "never reported."};

inline constexpr Rule kModuleUnloaded{"module-unloaded", Severity::error,
                                      "a module or library was used after it was unloaded",
                                      "unload a module once, and before its context ends",
                                      "A module ends when it is unloaded or when its context ends. A library "
                                      "belongs to no context, but the modules "
                                      "taken from it do. The call is refused."};

inline constexpr Rule kFunctionUnloaded{"function-unloaded", Severity::error,
                                        "a kernel was used after its module, library or context ended",
                                        "keep the module or library alive as long as its kernels",
                                        "A function or kernel handle points into its module or library. In a "
                                        "language with a garbage collector, keep a "
                                        "reference to the module beside each function. The call is refused."};

inline constexpr Rule kGraphDestroyed{
    "graph-destroyed", Severity::error,
    "a graph, an executable graph or a node was used after it was destroyed",
    "keep the graph alive until its last use",
    "An executable graph outlives the graph that it was made from, and both outlive contexts. A node, a "
    "child graph "
    "and a conditional's body end with the graph that holds them. When a capture ends in failure the driver "
    "frees "
    "its graph, even one that the program had created. The call is refused."};

inline constexpr Rule kLinkDestroyed{
    "link-destroyed", Severity::error, "a link state was used after it was destroyed",
    "call cuLinkDestroy last, after the linked image has been loaded",
    "cuLinkDestroy frees the link state and the image that cuLinkComplete returned. The call is refused."};

inline constexpr Rule kPoolDestroyed{"pool-destroyed", Severity::error,
                                     "a memory pool was used after it was destroyed",
                                     "keep the pool alive until its last allocation has been made",
                                     "Blocks from a destroyed pool stay valid until they are freed, but the "
                                     "pool's handle does not. The call is "
                                     "refused."};

inline constexpr Rule kArrayDestroyed{
    "array-destroyed", Severity::error, "a CUDA array was used after it or its context was destroyed",
    "destroy an array once, after its last use; look for a second owner",
    "This is about CUarray and CUmipmappedArray, which are cudaArray_t and cudaMipmappedArray_t in the "
    "runtime. A "
    "level or a plane ends with the array that it is part of. The call is refused."};

inline constexpr Rule kHandleDestroyed{
    "handle-destroyed", Severity::error, "a handle of one of the rarer kinds was used after it had ended",
    "end it once, after its last use; look for a second owner",
    "The kinds are physical allocations, user objects, external memory and semaphores, registered callbacks, "
    "and "
    "texture and surface objects. A physical allocation lasts until it is both released and unmapped, and a "
    "user "
    "object until no graph holds it either. The call is refused, except for a texture or surface object, "
    "which the "
    "driver checks: destroying one twice is a warning, and any other use gets the driver's own code."};

inline constexpr Rule kHandleInvalid{
    "handle-invalid", Severity::error, "a handle was never issued by the driver, or is of another kind",
    "look for an uninitialised variable, swapped arguments or a handle cut to 32 bits",
    "Streams, events, executable graphs and link states are seen being made, so until a function that "
    "Rollcage does not know has been called, any other value is "
    "refused. The driver can make the other kinds unseen, so one of those is refused only if it points at "
    "no readable memory, or is alive as another kind. Only the latest 16,384 ended handles are sure to be "
    "remembered; an older one is "
    "reported here."};

inline constexpr Rule kNoContext{
    "no-context", Severity::error, "a call needs a current context and the thread has none",
    "make a context current on this thread first, with cuCtxSetCurrent or cuCtxPushCurrent",
    "Each thread has its own stack of contexts, which starts empty. A worker thread, or a finalizer that "
    "runs after the context was popped, has none. The driver's own code is returned. The CUDA runtime "
    "makes such calls on purpose and then sets up a context, and is not reported."};

inline constexpr Rule kWrongContext{"wrong-context", Severity::error,
                                    "a kernel was launched in a context other than its module's",
                                    "load the module in each context that uses it, or use cuLibraryLoadData",
                                    "A function belongs to the context that its module was loaded in, and "
                                    "runs only on that context's streams. The "
                                    "driver's own code is returned."};

inline constexpr const Rule* kHandleRules[] = {
    &kStreamDestroyed, &kEventDestroyed, &kContextDestroyed, &kModuleUnloaded, &kFunctionUnloaded,
    &kGraphDestroyed,  &kLinkDestroyed,  &kPoolDestroyed,    &kArrayDestroyed, &kHandleDestroyed,
    &kHandleInvalid,   &kNoContext,      &kWrongContext};

}  // namespace rollcage::findings
