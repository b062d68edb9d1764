#pragma once

#include "diagnose/job/view.hpp"
#include "recorder/reader.hpp"

// Fills in a view from a recording and from /proc, with no help from the process. Its sites are left as ids.
namespace rollcage::diagnose::job {

// NCCL's calls. They give it a rank if it has none.
void add_channels(View& view, const recorder::Reader& recording);
// What the GPU is running for it, and so what its waits are for.
void add_gpu(View& view, const recorder::Reader& recording);
// `recording` is null for a process that has not called CUDA. Only a live process has threads.
void add_threads(View& view, const recorder::Reader* recording);
// Its memory, its findings and its last call.
void add_past(View& view, const recorder::Reader& recording);

// Turns ids into frames, and keeps only so much as is worth sending.
void expand_sites(View& view, const recorder::Reader& recording);
// Then this gives native frames their lines, for all views at once. Of the stacks of NCCL's calls it leaves
// the innermost frame and a few of the user's.
void add_symbols(std::vector<View>& views);

}  // namespace rollcage::diagnose::job
