#include "formats/ir.hpp"

#include <gtest/gtest.h>

#include "formats/bytes.hpp"
#include "formats/ir_layout.hpp"
#include "formats/ir_source.hpp"

namespace rollcage::formats {

TEST(Ir, OutlineAndInstructions) {
  const IrModule module = read_ir(R"(; define void @commented() {
declare i32 @printf(i8*, ...) #1
define linkonce_odr {i8, i8} @"odd ; name"(<2 x float> %a, void (i8, i8)* %f) #0
{
"the entry":
  %r = tail call i32 (i8*, ...) @printf(i8* getelementptr ([2 x i8], [2 x i8]* @s, i64 0), i8 1) , !dbg !5
  switch i8 0, label %a [
    i8 1, label %b ]
}
define void @k() { ret void }
attributes #0 = { noinline }
!nvvm.annotations = !{!0}
!nvvmir.version = !{ !1 }
!0 = !{void ()* @k, !"kernel", i32 1}
!1 = !{ i32 2, i32 0, i32 3, i32 1 }
!3 = !DIFile(directory: "/a", filename: "k.py")
!4 = distinct !DISubprogram(name: "k", file: !3, line: 1)
!5 = !DILocation(column: 1, line: 12, scope: !4))");
  EXPECT_EQ(module.version.text(), "2.0");
  ASSERT_EQ(module.functions.size(), 3U);
  const IrFunction& function = module.functions[1];
  EXPECT_EQ(function.name, "odd ; name");
  EXPECT_EQ(function.parameters.size(), 2U);
  EXPECT_TRUE(function.noinline && function.discardable && !function.kernel);
  EXPECT_TRUE(module.functions[2].kernel);
  const auto instructions = read_instructions(function);
  ASSERT_EQ(instructions.size(), 3U);
  EXPECT_EQ(instructions[1].callee, "printf");
  EXPECT_EQ(instructions[1].arguments.size(), 2U);
  const auto source = IrSourceLines(module).of(instructions[1].location);
  ASSERT_TRUE(source);
  EXPECT_EQ(source->file, "k.py");
  EXPECT_EQ(source->line, "12");
}

TEST(Ir, Layouts) {
  const IrModule module = read_ir("%node = type {i8, %node*, [3 x i16]}\n%ring = type {i8, %ring}");
  IrLayouts layouts(module);
  for (const auto& [type, size] : {std::pair<std::string_view, uint64_t>{"[10 x %node] %x", 240},
                                   {"<{i8, i64}>", 9},
                                   {"{i1, <3 x float>}", 32},
                                   {"[99 x i8] addrspace(1)*", 8},
                                   {"[99 x i8] (i8)*", 8},
                                   {"%ring", 1},
                                   {"[9999999999 x [9999999999 x i64]]", kHugeSize}}) {
    EXPECT_EQ(layouts.of(type).size, size) << type;
  }
  EXPECT_EQ(layouts.passed("%node* byval align 8 %x").size, 24U);
  EXPECT_EQ(layouts.passed("ptr byval([7 x i8]) %x").size, 7U);
  EXPECT_EQ(layouts.of(std::string(1'000'000, '{')).size, 0U);
}

}  // namespace rollcage::formats
