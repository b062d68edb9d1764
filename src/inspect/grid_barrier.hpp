#pragma once

#include <string_view>

namespace rollcage::inspect {

// The device runtime's grid barrier, which waits in device code of the driver's.
inline constexpr std::string_view kGridSync = "cudaCGSynchronize";
inline constexpr std::string_view kGridSyncTypes = "i32 i64 i32";  // of its result and its parameters

// NVVM IR for a function that waits in the kernel's own code instead. It names no pointer type, so every
// libNVVM reads it.
//
// A cooperative launch has a workspace, whose address is in %envreg1 and %envreg2. Its second word counts the
// blocks that have arrived, and the top bit of that flips when all have. Every CUDA C++ kernel that calls
// this_grid().sync() depends on the same. The driver's barrier counts elsewhere, so a kernel may pass both
// kinds in turn. A launch that is not cooperative still gets its error from the device runtime.
inline constexpr std::string_view kOwnGridSyncPrefix = "rollcage_";
inline constexpr std::string_view kOwnGridSync =
    R"(
define internal i32 @rollcage_cudaCGSynchronize(i64 %handle, i32 %flags) alwaysinline {
  %high = call i32 asm "mov.u32 $0, %envreg1;", "=r"()
  %low = call i32 asm "mov.u32 $0, %envreg2;", "=r"()
  %workspace = call i64 asm "mov.b64 $0, {$1, $2};", "=l,r,r"(i32 %low, i32 %high)
  %has_workspace = icmp ne i64 %workspace, 0
  %has_handle = icmp ne i64 %handle, 0
  %cooperative = and i1 %has_workspace, %has_handle
  br i1 %cooperative, label %here, label %runtime
here:
  call void asm sideeffect "{ .reg .pred skip, leads, waits; .reg .b32 x, y, z, step, before; )"
    "barrier.sync 0; "
    // One thread speaks for its block.
    "mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 z, %tid.z; or.b32 x, x, y; or.b32 x, x, z; "
    "setp.ne.u32 skip, x, 0; @skip bra MET; "
    // The steps of all blocks add up to the top bit.
    "mov.u32 x, %ctaid.x; mov.u32 y, %ctaid.y; mov.u32 z, %ctaid.z; or.b32 x, x, y; or.b32 x, x, z; "
    "setp.eq.u32 leads, x, 0; "
    "mov.u32 x, %nctaid.x; mov.u32 y, %nctaid.y; mov.u32 z, %nctaid.z; "
    "mul.lo.u32 x, x, y; mul.lo.u32 x, x, z; sub.u32 step, 0x80000001, x; selp.u32 step, step, 1, leads; "
    "membar.gl; atom.add.u32 before, [$0+4], step; "
    "WAIT: ld.volatile.u32 x, [$0+4]; xor.b32 x, x, before; setp.ge.s32 waits, x, 0; @waits bra WAIT; "
    "membar.gl; "
    R"(MET: barrier.sync 0; }", "l,~{memory}"(i64 %workspace)
  ret i32 0
runtime:
  %status = call i32 @cudaCGSynchronize(i64 %handle, i32 %flags)
  ret i32 %status
}
)";

}  // namespace rollcage::inspect
