#pragma once

#include <array>
#include <string_view>

// NVVM IR that does in the kernel's own code what two functions of the device runtime ask of the driver's. It
// names no pointer type, so every libNVVM reads it.
//
// A cooperative launch has a workspace, whose address is the grid's handle and is in %envreg1 and %envreg2.
// Its second word counts the blocks that have arrived, and the top bit of that flips when all have. Every
// CUDA C++ kernel that calls this_grid().sync() depends on the same, so the two can meet at one barrier.
// Whatever is not that plain case is left to the device runtime.
namespace rollcage::inspect {

struct StandIn {
  std::string_view name;
  std::string_view types;       // of the result and the parameters
  std::string_view definition;  // of the name with kStandInPrefix before it
};

inline constexpr std::string_view kStandInPrefix = "rollcage_";

inline constexpr std::string_view kGridWorkspace = R"(
define internal i64 @rollcage_grid_workspace() alwaysinline {
  %high = call i32 asm "mov.u32 $0, %envreg1;", "=r"()
  %low = call i32 asm "mov.u32 $0, %envreg2;", "=r"()
  %workspace = call i64 asm "mov.b64 $0, {$1, $2};", "=l,r,r"(i32 %low, i32 %high)
  ret i64 %workspace
}
)";

inline constexpr std::string_view kGridHandle = R"(
define internal i64 @rollcage_cudaCGGetIntrinsicHandle(i32 %scope) alwaysinline {
  %workspace = call i64 @rollcage_grid_workspace()
  %cooperative = icmp ne i64 %workspace, 0
  %one_grid = icmp eq i32 %scope, 1
  %plain = and i1 %cooperative, %one_grid
  br i1 %plain, label %here, label %runtime
here:
  ret i64 %workspace
runtime:
  %handle = call i64 @cudaCGGetIntrinsicHandle(i32 %scope)
  ret i64 %handle
}
)";

inline constexpr std::string_view kGridSync =
    R"(
define internal i32 @rollcage_cudaCGSynchronize(i64 %handle, i32 %flags) alwaysinline {
  %workspace = call i64 @rollcage_grid_workspace()
  %cooperative = icmp ne i64 %workspace, 0
  %this_grid = icmp eq i64 %workspace, %handle
  %plain = and i1 %cooperative, %this_grid
  br i1 %plain, label %here, label %runtime
here:
  call void asm sideeffect "{ .reg .pred skip, leads, waits; .reg .b32 x, y, z, step, before; )"
    "barrier.sync 0; "
    // One thread speaks for its block.
    "mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 z, %tid.z; or.b32 x, x, y; or.b32 x, x, z; "
    "setp.ne.u32 skip, x, 0; @skip bra MET; "
    // The steps of all blocks add up to the top bit.
    "mov.u32 x, %ctaid.x; mov.u32 y, %ctaid.y; mov.u32 z, %ctaid.z; or.b32 x, x, y; or.b32 x, x, z; "
    "setp.eq.u32 leads, x, 0; "
    "mov.u32 x, %nctaid.x; mov.u32 y, %nctaid.y; mov.u32 z, %nctaid.z; mul.lo.u32 x, x, y; mul.lo.u32 x, x, "
    "z; "
    "sub.u32 step, 0x80000001, x; selp.u32 step, step, 1, leads; "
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

inline constexpr std::array<StandIn, 2> kGridStandIns{
    {{"cudaCGGetIntrinsicHandle", "i64 i32", kGridHandle}, {"cudaCGSynchronize", "i32 i64 i32", kGridSync}}};

}  // namespace rollcage::inspect
