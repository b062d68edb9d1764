#pragma once

#include "intercept/failures/failed_call.hpp"
#include "tracker/captures.hpp"

// CUDA.jl's @captured lets a first capture fail, since it may be compiling, and tries again. So for a client
// of the driver itself, the finding is held until the next capture on that stream fails too, the error's text
// is asked for, or the process ends.
namespace rollcage::intercept::failures {

// For a call that has failed with CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.
void report_broken_capture(const FailedCall& call, const tracker::Capture& capture, bool from_runtime);
// Call when a capture on the stream has succeeded.
void withdraw_held_capture(uint64_t stream);
// Call for a new stream, which may have the address of an old one.
void show_held_capture(uint64_t stream);
void show_held_captures();

}  // namespace rollcage::intercept::failures
