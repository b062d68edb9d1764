#pragma once

#include "intercept/loader/exports.hpp"

// NCCL's calls are recorded, and never refused or changed. The supervisor compares the ranks.
namespace rollcage::intercept::nccl {

// The hook for one of its functions, or the function itself.
void* bind(Export& called);

}  // namespace rollcage::intercept::nccl
