#include <gtest/gtest.h>

#include "reduce/passes/ir_outline.hpp"
#include "reduce/reducer.hpp"

namespace rollcage::reduce {
namespace {

// What is left of `text` when the failure needs only that it hold each of `needed`.
std::string kept_for(const std::string& text, const std::vector<std::string>& needed) {
  const auto oracle = [&](const Specimen& specimen, const Trial&) {
    for (const std::string& piece : needed) {
      if (specimen[0].text.find(piece) == std::string::npos) return Failure{};
    }
    return Failure{Failure::Kind::crashed, "SIGSEGV"};
  };
  return reduce({{{language_of(text), text}}, oracle})->specimen[0].text;
}

// The text after every change of one pass.
std::string after_pass(const std::string& text, std::string_view name) {
  for (const Pass& pass : passes_for(language_of(text))) {
    if (pass.name != name) continue;
    Change edits;
    for (const Change& change : pass.list(text)) edits.insert(edits.end(), change.begin(), change.end());
    return formats::apply_edits(text, edits);
  }
  return "no such pass";
}

constexpr char kPtx[] = R"(// made by hand
.version 8.0
.target sm_80, debug
.global .u32 table[2] = {1, 2};
.func (.param .b32 out) helper(.param .b32 in);
.visible .entry k(
.param .u64 first,
.param .u64 second
)
{
.reg .b32 %r<4>;
.loc 1 2 3
ld.param.u32 %r1, [first];
@%p1 bra DONE;
{ // a call
.param .b32 got;
call (got),
helper, (%r1);
}
popc.b32 %r2, %r1;
DONE:
ret;
}
.func (.param .b32 out) helper(.param .b32 in) { ret; }
.file 1 "a;b{.cu"
.section .debug_info
{
.b64 DONE
}
)";

constexpr char kIr[] = R"(define i32 @f(i32, i1 %c) {
  %2 = add i32 %0, 1
  br i1 %c, label %3, label %4
; <label>:3    ; preds = %1
  br label %4
4:
  %5 = phi i32 [ %2, %1 ], [ 0, %3 ]
  ret i32 %5
}
)";

TEST(Passes, LeaveWellFormedPtxAroundWhatIsNeeded) {
  EXPECT_EQ(kept_for(kPtx, {"popc"}),
            ".version 8.0\n.target sm_80\n.visible .entry k()\n{\npopc.b32 %r2, %r1;\n}\n");
}

TEST(Passes, GiveOneResultHoweverTheFileWasSaved) {
  std::string windows = "\xef\xbb\xbf";
  for (const char letter : std::string_view(kPtx))
    windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  const std::string plain = kPtx;
  for (const std::string& variant : {windows, plain + '\0', plain.substr(0, plain.size() - 1)})
    EXPECT_EQ(kept_for(variant, {"popc"}), kept_for(plain, {"popc"}));
}

TEST(Passes, RemoveASymbolWithAllThatMentionsIt) {
  const std::string text = kept_for(kPtx, {".debug_info", "popc"});
  EXPECT_EQ(text.find("helper"), text.npos) << text;
  const std::string without_blocks = after_pass(kPtx, "blocks");
  EXPECT_EQ(without_blocks.find("DONE"), text.npos) << without_blocks;
}

TEST(Passes, CutAnInlinedPositionOnlyAtItsComma) {
  const auto kernel = [](const std::string& rest) {
    return ".entry k()\n{\n.loc 1 2 3" + rest + "\nret;\n}\n";
  };
  EXPECT_EQ(after_pass(kernel(", function_name f, inlined_at 1 9 1"), "debug information"), kernel(""));
  EXPECT_EQ(after_pass(kernel(" function_name f"), "debug information"), kernel(" function_name f"));
}

TEST(Passes, NameEveryNumberedValueAndBlock) {
  EXPECT_EQ(after_pass(kIr, "numbered values"), R"(define i32 @f(i32 %v.0, i1 %c) {
v.1:
  %v.2 = add i32 %v.0, 1
  br i1 %c, label %v.3, label %v.4
v.3:
  br label %v.4
v.4:
  %v.5 = phi i32 [ %v.2, %v.1 ], [ 0, %v.3 ]
  ret i32 %v.5
}
)");
}

TEST(Passes, MendWhatReferredToSomethingRemoved) {
  EXPECT_EQ(mend_ir(R"(%pair = type { i8, i8 }
define %pair* @f(i1 %c) !dbg !9 {
entry:
  %x = call i32 @lost(), !dbg !9
  br i1 %c, label %gone, label %join
join:
  %y = phi i32 [ %x, %entry ], [ 1, %gone ]
  br label %gone, !dbg !9
}
!list = !{!0, !8, !1, !7}
!0 = !{void ()* @lost}
!1 = !DILocation(scope: !9)
)"),
            R"(%pair = type { i8, i8 }
define %pair* @f(i1 %c) {
entry:
  br label %join
join:
  %y = phi i32 [ undef, %entry ]
  ret %pair* undef
}
!list = !{ !1}
!1 = !DILocation(scope: null)
)");
}

TEST(Passes, TakeSourceApartByItsBrackets) {
  const std::string source =
      "#if A\nint a() { return '}'; }\n#endif\n/* } */ void k(int n) {\n  for (;;) {\n    a();\n    boom(n + "
      "1);\n  }\n}\n";
  EXPECT_EQ(kept_for(source, {"boom("}), "    boom()\n");
}

TEST(Passes, ListNoMoreEditsThanTheTextHasBytesWhereNamesRepeat) {
  const auto repeated = [](std::string_view piece) {
    std::string text;
    for (int count = 0; count < 200; ++count) text += piece;
    return text;
  };
  for (const std::string& text : {
           ".entry k() {" + repeated("{ L: bra L; }\n.loc 1 1 1\n") + "}" + repeated(".file 1 \"a\"\n"),
           "define void @k() {\n" + repeated("%a = call i8 @f(i8 %a)\n") + "}\n" +
               repeated("declare i8 @f(i8)\n"),
           repeated("int f(T a) { return f(a.next); }\n"),
       }) {
    for (const Pass& pass : passes_for(language_of(text))) {
      size_t edits = 0;
      for (const Change& change : pass.list(text)) edits += change.size();
      EXPECT_LE(edits, text.size()) << pass.name;
    }
  }
}

TEST(Passes, CopeWithEveryTruncation) {
  for (const std::string_view whole : {std::string_view(kPtx), std::string_view(kIr)}) {
    for (size_t size = 0; size <= whole.size(); size += 3) {
      const std::string text(whole.substr(0, size));
      for (const Language language : {Language::ptx, Language::ir, Language::source}) {
        for (const Pass& pass : passes_for(language)) {
          for (const Change& change : pass.list(text)) {
            for (const formats::Edit& edit : change) {
              ASSERT_GE(edit.place.data(), text.data()) << pass.name << " at " << size;
              ASSERT_LE(edit.place.data() + edit.place.size(), text.data() + size) << pass.name;
            }
            if (pass.mend) pass.mend(formats::apply_edits(text, change));
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace rollcage::reduce
