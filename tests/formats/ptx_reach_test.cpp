#include "formats/ptx_reach.hpp"

#include <gtest/gtest.h>

#include "formats/samples.hpp"

namespace rollcage::formats {
namespace {

// Of a kernel that takes a pointer and one or two integers.
bool follows(const PtxFunction& kernel, int64_t first, int64_t second = 0) {
  const int64_t values[] = {0x7f0000000000, first, second};
  std::vector<std::string_view> arguments;
  arguments.reserve(kernel.parameters.size());
  for (const PtxVariable& parameter : kernel.parameters)
    arguments.emplace_back(reinterpret_cast<const char*>(&values[arguments.size()]), parameter.size);
  return PtxReach(kernel).may_follow({0, 0}, arguments);
}

// `m` and `n` are the integers, and `i` is a thread's index. The body ends with a store through `a`.
bool follows_after(const std::string& body, int64_t m, int64_t n) {
  const std::string text =
      ".entry k(.param .u64 p, .param .u32 q, .param .u32 r) { ld.param.u64 a, [p]; ld.param.u32 m, [q];"
      "ld.param.u32 n, [r]; mov.u32 i, %tid.x;" +
      body + " st.u8 [a], 0; }";
  return follows(read_ptx(text).functions.at(0), m, n);
}

TEST(PtxReach, ACompiledKernelFollowsItsPointerOnlyIfThereAreElements) {
  for (const char* file : {"counts.ptx", "counts_debug.ptx"}) {
    const auto signatures = kernel_signatures(sample(file));
    EXPECT_EQ(signatures.size(), 11U);
    for (const auto& [name, signature] : signatures) {
      const PtxFunction kernel = read_ptx(signature.text).functions.at(0);
      // In a debug build min() is a call, whose result may be anything.
      EXPECT_EQ(follows(kernel, 0), name == "chunk" && !kernel.callees.empty()) << name << " in " << file;
      for (const int count : {3, 1000, INT32_MAX})
        EXPECT_TRUE(follows(kernel, count)) << name << " in " << file;
    }
  }
}

TEST(PtxReach, ARangeMayBeEmptyAnywhere) {
  const std::string loop =
      "add.s32 j, m, i; L: setp.lt.s32 more, j, n; @!more ret; add.s32 j, j, 32; @x bra L;";
  EXPECT_FALSE(follows_after(loop, 7, 7));
  EXPECT_FALSE(follows_after(loop, 0, -1));
  EXPECT_TRUE(follows_after(loop, 7, 8));
  EXPECT_TRUE(follows_after(loop, -8, -7));
}

TEST(PtxReach, AnAccessMayHaveItsOwnGuard) {
  EXPECT_FALSE(follows_after("setp.lt.s32 in, i, n; @in", 0, 0));
  EXPECT_TRUE(follows_after("setp.lt.s32 in, i, n; @in", 0, 1));
  EXPECT_TRUE(follows_after("setp.lt.s32 in, i, n; @!in", 0, 0));
}

TEST(PtxReach, WhatIsNotCertainIsFollowed) {
  const std::string unless_past = " setp.ge.s32 past, j, n; @past ret;";
  EXPECT_FALSE(follows_after("mov.u32 j, i;" + unless_past, 0, 0));
  for (const char* body : {
           "ld.global.u32 j, [table];",
           "sub.s32 j, i, 1;",
           "mov.u32 j, i; @x mov.u32 j, -1;",
           "mov.u32 j, i; @x shfl.sync.idx.b32 j|y, k, 0, 31, -1;",
           "mov.u32 j, 1000000; L: add.s32 j, j, -1; @x bra L;",
           "add.s32 j, i, 0xffffffff;",
           "mul.lo.s32 j, m, m;",
           "mov.u32 k, 200; cvt.s32.s8 j, k;",
           "cvt.rn.f32.s32 j, i;",
           "mov.u32 j, i; brx.idx i, targets;",
       }) {
    EXPECT_TRUE(follows_after(body + unless_past, 50'000, 0)) << body;
  }
  EXPECT_TRUE(follows_after("setp.ge.u32 past, i, n; @past ret;", 0, UINT32_MAX));
}

// Every operation's range must hold its result for all values of small ranges, and for the far ends.
TEST(Range, HoldsEveryResult) {
  std::vector<std::pair<Range, int64_t>> members;
  for (int64_t least = -3; least <= 5; ++least) {
    members.emplace_back(Range::from(least), INT32_MAX);
    members.emplace_back(-Range::from(least), INT32_MIN);
    for (int64_t most = least; most <= 5; ++most) {
      for (int64_t value = least; value <= most; ++value) members.emplace_back(Range{least, most}, value);
    }
  }
  const auto holds = [](Range range, int64_t value) {
    return range.least <= std::max(value, -Range::kUnbounded) &&
           std::min(value, Range::kUnbounded) <= range.most;
  };
  for (const auto& [left, a] : members) {
    ASSERT_TRUE(holds(left.shifted_right(1), a >> 1));
    for (const auto& [right, b] : members) {
      ASSERT_TRUE(holds(left + right, a + b) && holds(left * right, a * b) && holds(left & right, a & b) &&
                  holds(left | right, a | b) && holds(smaller_of(left, right), std::min(a, b)) &&
                  (b == 0 || holds(left / right, a / b)) && is_less(left, right) != (a >= b) &&
                  is_equal(left, right) != (a != b))
          << a << " and " << b;
    }
  }
}

}  // namespace
}  // namespace rollcage::formats
