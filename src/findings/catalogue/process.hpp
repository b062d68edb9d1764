#pragma once

#include "findings/rule.hpp"

namespace rollcage::findings {

inline constexpr Rule kUseAfterFork{
    "use-after-fork", Severity::error, "CUDA was used in a child forked after CUDA had started",
    "start the child with spawn or exec, or fork before the first CUDA call",
    "The driver's state does not survive fork(): once a process has initialised CUDA, every call in its "
    "forked children fails. The finding names the line at which the parent first used CUDA, which is often "
    "an import or an availability check. A child that only releases what it inherited is not reported."};

inline constexpr Rule kCallFailed{
    "call-failed", Severity::warning, "a driver call failed for a reason that no rule knows",
    "look up the error code in the driver API reference for this call",
    "Reported only under --strict, because correct programs also try calls and handle their failure. The "
    "finding carries the driver's own log where it has one. Failures that are known to be ordinary probes, "
    "such as a query that is not ready or an allocation that will be retried, are never reported."};

inline constexpr Rule kDriverDefect{
    "driver-defect", Severity::error, "a call would meet a known crash of the driver",
    "avoid the case that the finding describes",
    "The driver should reject these with an error, and driver 580 crashes instead, so the call is refused. "
    "They "
    "are: asking for a DMA-BUF handle of a block from a managed pool; and ending the capture of a graph, or "
    "using or "
    "destroying it, after the capture of one of its conditional bodies was broken."};

inline constexpr Rule kProcessDied{
    "process-died", Severity::error, "a process was killed by a signal",
    "start from the call in flight; if there was none, look for the cause outside CUDA",
    "The post-mortem, written by the supervisor from the process's recorder. It gives the call in flight on "
    "each thread, any running callback and the recent calls, or says that no CUDA call was in flight. An "
    "uncaught C++ exception "
    "appears as SIGABRT, and the out-of-memory killer as SIGKILL. A signal that asks a program to stop "
    "(SIGINT, SIGTERM, SIGHUP or SIGPIPE) gives a warning, and only if it arrived during a CUDA call."};

inline constexpr const Rule* kProcessRules[] = {&kUseAfterFork, &kCallFailed, &kDriverDefect, &kProcessDied};

}  // namespace rollcage::findings
