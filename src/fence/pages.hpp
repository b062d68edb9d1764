#pragma once

#include <optional>
#include <span>

#include "cuda/driver.hpp"

// The driver's calls for virtual memory, as the fence makes them.
namespace rollcage::fence {

// How to make memory on the device that serves wherever cuMemAlloc's would. Nothing if it has none.
std::optional<CUmemAllocationProp> pages_of(int device);

// Whether work on one device can reach the other's memory.
bool can_reach(int from, int to);

// For the devices that are to reach them. All of the range is unmapped if it fails.
CUresult map_pages(uint64_t start, uint64_t bytes, uint64_t physical, std::span<const int> devices);
CUresult grant_pages(uint64_t start, uint64_t bytes, std::span<const int> devices);

}  // namespace rollcage::fence
