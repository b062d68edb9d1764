#include "inspect/inspect.hpp"

#include <gtest/gtest.h>

#include <random>

#include "formats/made_images.hpp"
#include "inspect/defects.hpp"

namespace rollcage::inspect {
namespace {

using Rules = std::vector<std::string>;

const Context kCuda13{.release = {13, 0}, .ir_version = {2, 0}, .sm = 90};
const Context kCuda10{.release = {10, 2}, .ir_version = {1, 5}, .sm = 70};

Rules rules_in(const std::vector<std::string>& texts, const Context& context = kCuda13) {
  std::vector<Unit> units;
  units.reserve(texts.size());
  for (const std::string& text : texts) units.push_back({"input", text});
  Rules rules;
  for (const Concern& concern : inspect(units, context).concerns) rules.push_back(concern.finding.rule);
  return rules;
}

std::string ir_kernel(const std::string& body, const std::string& others = "",
                      const std::string& version = "2, i32 0") {
  return "%big = type [133000000 x i8]\n%small = type [50000 x i8]\n" + others +
         "\ndefine void @k(%big* %p, %big* %q, i8* %b) {\n" + body +
         "\nret void\n}\n!nvvm.annotations = !{!0}\n!0 = !{void ()* @k, !\"kernel\", i32 1}\n"
         "!nvvmir.version = !{!1}\n!1 = !{i32 " +
         version + "}";
}

std::string ptx_module(const std::string& text) {
  return ".version 8.4\n.target sm_80\n" + text;
}

const std::string kLoad = "%v = load %big, %big* %p\n";
const std::string kPass = kLoad + "call void @f(%big %v, %big* %q)";
const std::string kCopy = kLoad + "store %big %v, %big* %q";
const std::string kMemcpy = "call void @llvm.memcpy.p0i8.p0i8.i64";

std::string callee(const std::string& attributes, const std::string& body) {
  return "define internal void @f(%big %x, %big* %to) " + attributes + " {\n" + body + "\nret void\n}\n";
}

}  // namespace

TEST(Aggregates, LiveCopiesAreWarnedOf) {
  for (const std::string& module : {
           ir_kernel(kCopy),
           ir_kernel(kMemcpy + "(i8* %b, i8* %b, i64 1048577, i1 false)"),
           ir_kernel(kPass, callee("", "%e = extractvalue %big %x, 9\nstore i8 %e, i8* null")),
           ir_kernel("call void @g(%big* byval %p)", "declare void @g(%big* byval)"),
           ir_kernel("br i1 true, label %yes, label %no\nyes:\n" + kCopy + "\nbr label %no\nno:"),
       }) {
    EXPECT_EQ(rules_in({module}), Rules{"huge-copy"}) << module;
  }
}

TEST(Aggregates, DeadCodeAndReferencesAreLeftAlone) {
  for (const std::string& module : {
           ir_kernel(kLoad),
           ir_kernel("%a = alloca %big"),
           ir_kernel("%a = alloca %big\n" + kLoad + "store %big %v, %big* %a"),
           ir_kernel("%a = alloca %big\n%c = bitcast %big* %a to i8*\ncall void "
                     "@llvm.lifetime.start.p0i8(i64 1, i8* %c)\n" +
                     kMemcpy + "(i8* %c, i8* %b, i64 133000000, i1 false)"),
           ir_kernel(kMemcpy + "(i8* %b, i8* %b, i64 1048576, i1 false)"),
           ir_kernel("%a = alloca %big*\nstore volatile %big* %p, %big** %a"),
           ir_kernel("", callee("noinline", "store %big %x, %big* %to")),
           ir_kernel(kPass, callee("", "")),
           ir_kernel(kPass, callee("noinline", "%a = alloca %big\nstore %big %x, %big* %a")),
           ir_kernel(kPass, callee("noinline", "call void @g(%big %x)") +
                                "define internal void @g(%big) {\nret void\n}"),
           ir_kernel("br i1 false, label %yes, label %no\nyes:\n" + kCopy + "\nbr label %no\nno:"),
           ir_kernel("call void @g(%small undef)",
                     "define void @g(%small %x) noinline {\ncall void @h(%small %x)\nret void\n}"),
       }) {
    EXPECT_EQ(rules_in({module}), Rules{}) << module;
  }
}

TEST(Aggregates, UsedArgumentOfNoinlineFunctionIsRefusedAcrossModules) {
  const std::string library =
      ir_kernel("", callee("#0", "%e = extractvalue %big %x, 9\nstore i8 %e, i8* null") +
                        "attributes #0 = { noinline }");
  EXPECT_EQ(rules_in({ir_kernel(kPass, "declare void @f(%big, %big*)"), library}), Rules{"huge-argument"});
}

TEST(Aggregates, VisibleFunctionIsCompiledEvenIfUnusedExceptForLto) {
  const std::string module = ir_kernel("", "define void @g(%big %x) {\nret void\n}");
  Context lto = kCuda13;
  lto.lto = true;
  EXPECT_EQ(rules_in({module}), Rules{"huge-argument"});
  EXPECT_EQ(rules_in({module}, lto), Rules{});
}

TEST(Aggregates, FramesAndParametersInIr) {
  const auto frame = [](const std::string& size) {
    return ir_kernel("%a = alloca i8, i64 " + size + "\ncall void @g(i8* %a)");
  };
  EXPECT_EQ(rules_in({frame("524289")}), Rules{"huge-frame"});
  EXPECT_EQ(rules_in({frame("524288")}), Rules{});
  EXPECT_EQ(rules_in({ir_kernel("", "define ptx_kernel void @j([32765 x i8] %x) {\nret void\n}")}),
            Rules{"parameter-limit"});
  EXPECT_EQ(rules_in({ir_kernel("", "define ptx_kernel void @j([32764 x i8] %x) {\nret void\n}")}), Rules{});
}

TEST(Intrinsics, SignaturesAreCheckedWhereAKernelReachesThem) {
  for (const std::string call :
       {"@llvm.memset.p0i8.i64(i8* %b)", "@llvm.memset.p0i8.i64(i8* %b, i32 0, i64 1, i1 0)",
        "@llvm.memmove.p0i8.p0i8.i64(i8* %b, i8 0, i64 1, i1 0)", "@llvm.lifetime.end.p0i8(i8* %b)",
        "@llvm.trap(i8 0)"}) {
    EXPECT_EQ(rules_in({ir_kernel("call void " + call)}), Rules{"intrinsic-signature"}) << call;
    EXPECT_EQ(rules_in({ir_kernel("", "define void @dead() {\ncall void " + call + "\nret void\n}")}),
              Rules{});
  }
  EXPECT_EQ(rules_in({ir_kernel(kMemcpy + "(i8* %b, i8 addrspace(1)* align 4 null, i64 1, i32 1, i1 0)\n"
                                          "call void @llvm.memcpy.inline.p0i8.p0i8.i64(i8* %b)")}),
            Rules{});
}

TEST(Dialect, DependsOnTheCompilerAndTheArchitecture) {
  Context blackwell = kCuda13;
  blackwell.sm = 100;
  for (const char* line : {"%x = freeze i8 1", "store i8 poison, i8* %b", "%a = alloca ptr",
                           "call i8 @llvm.smax.i8(i8 1, i8 2)"}) {
    EXPECT_EQ(rules_in({ir_kernel(line)}), Rules{"ir-dialect"}) << line;
    EXPECT_EQ(rules_in({ir_kernel(line)}, blackwell), Rules{}) << line;
  }
  EXPECT_EQ(
      rules_in({ir_kernel("br label %ptr\nptr: ; poison\n%freeze = load i8, i8* @\"noundef\", !range !1")}),
      Rules{});
  EXPECT_EQ(rules_in({ir_kernel("", "", "1, i32 8")}), Rules{"ir-version"});
  EXPECT_EQ(rules_in({ir_kernel("")}, kCuda10), Rules{"ir-version"});
  EXPECT_EQ(rules_in({ir_kernel("", "", "1, i32 2")}, kCuda10), Rules{});
}

TEST(PtxChecks, FramesAddUpAlongCallsAndParametersDependOnTheVersion) {
  const auto frames = [](const std::string& call) {
    return ptx_module(".func f() { .local .b8 a[500000]; call f; }\n.entry k() { .local .b32 b[20000]; " +
                      call + " }");
  };
  EXPECT_EQ(rules_in({frames("call f;")}), Rules{"huge-frame"});
  EXPECT_EQ(rules_in({frames("")}), Rules{});
  EXPECT_EQ(rules_in({ptx_module(".entry k(.param .b8 p[32764]) {}")}), Rules{});
  EXPECT_EQ(rules_in({ptx_module(".entry k(.param .b8 p[32765]) {}")}), Rules{"parameter-limit"});
  EXPECT_EQ(rules_in({".version 7.8 .target sm_80 .entry k(.param .b8 p[5000]) {}"}),
            Rules{"parameter-limit"});
}

TEST(Repairs, LongNamesAreShortenedAlikeAndOnlyForOldCompilers) {
  const std::string name(16'384, 'n');
  const auto module = [](const std::string& first, const std::string& second) {
    return ptx_module(".func " + first + "();\n.entry " + second + "() { call " + first + "; }");
  };
  std::string text = module(name, name + "2");
  EXPECT_TRUE(repair_defects(text, kCuda13).empty());
  EXPECT_EQ(rules_in({text}, kCuda10), Rules{"long-identifier"});
  EXPECT_EQ(rules_in({module(name.substr(1), "k")}, kCuda10), Rules{});
  EXPECT_EQ(repair_defects(text, kCuda10).size(), 1U);
  EXPECT_EQ(text, module(shortened_name(name), shortened_name(name + "2")));
  EXPECT_NE(shortened_name(name), shortened_name(name + "2"));
}

TEST(Repairs, LongPathKeepsItsFileName) {
  std::string text = ptx_module(".file 1 \"" + std::string(15'996, 'd') + "/a.cu\", 1, 2\n");
  EXPECT_EQ(rules_in({ptx_module(".file 1 \"" + std::string(16'000, 'd') + "\"")}), Rules{});
  EXPECT_EQ(repair_defects(text, kCuda13).size(), 1U);
  EXPECT_LT(text.size(), 300U);
  EXPECT_TRUE(text.ends_with("d/a.cu\", 1, 2\n"));
}

TEST(Repairs, LongPathMayRunOverManyLines) {
  const auto with_lines = [](size_t count) {
    std::string path;
    for (size_t line = 0; line < count; ++line) path += std::string(99, 'd') + '\n';
    return ptx_module("// \"\n.file 1 \"" + path + "\"\n");
  };
  EXPECT_EQ(rules_in({with_lines(160)}), Rules{});
  EXPECT_EQ(rules_in({with_lines(161)}), Rules{"long-path"});
}

TEST(Repairs, NewerIntrinsicGetsTheAlignmentThatBothPointersHave) {
  const auto module = [](const std::string& arguments, const std::string& parameters) {
    return ir_kernel(kMemcpy + arguments, "declare void @llvm.memcpy.p0i8.p0i8.i64" + parameters, "1, i32 5");
  };
  std::string text = module("(i8* align 8 %b, i8* align 4 bitcast ({i8, i8}* @g to i8*), i64 8, i1 true)",
                            "(i8*, i8*, i64, i1)");
  EXPECT_TRUE(repair_defects(text, kCuda13).empty());
  EXPECT_EQ(repair_defects(text, kCuda10).size(), 1U);
  EXPECT_EQ(text, module("(i8*  %b, i8*  bitcast ({i8, i8}* @g to i8*), i64 8, i32 4, i1 true)",
                         "(i8*, i8*, i64, i32, i1)"));
  EXPECT_TRUE(repair_defects(text, kCuda10).empty());
}

TEST(Limits, OneInputThatIsPastALimitLeavesTheWholeCompileUninspected) {
  const auto nested = [](size_t depth) {
    return "%deep = type " + std::string(depth, '{') + std::string(depth, '}');
  };
  EXPECT_EQ(rules_in({ir_kernel(kCopy), nested(200) + "\n!nvvmir.version = !{!1}\n!1 = !{i32 2, i32 0}"}),
            Rules{"huge-copy"});
  EXPECT_EQ(rules_in({ir_kernel(kCopy), nested(201)}), Rules{});
}

TEST(Limits, CodeInAFatbinHasTheLimitsOfAFile) {
  for (const size_t depth : {200, 201}) {
    const std::string fatbin = formats::made_fatbin(
        formats::made_entry(ptx_module(".entry k()" + std::string(depth, '{') + std::string(depth, '}'))));
    const Unit unit{"input", fatbin};
    EXPECT_EQ(inspect({&unit, 1}, kCuda13).past_limit, depth > 200);
  }
}

// The sanitizers watch the rest.
TEST(Repairs, DamagedIrIsReadSafelyAndNeverChangedUnannounced) {
  const std::string whole = ir_kernel(
      kPass + "\n%a = alloca %big, i32 2\n%g = getelementptr %big, %big* %a, i64 0\n" + kMemcpy +
          "(i8* align 2 %g, i8* %b, i64 9999999, i1 0), !dbg !1\nbr i1 1, label %x, label %y\nx:\n" + kCopy +
          "\ny:",
      callee("noinline", "store %big %x, %big* %to") +
          "declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i1)");
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    std::string text = whole;
    for (int hit = 0; hit < 3; ++hit) {
      text.replace(random() % text.size(), random() % 12, 1, ",(){}[]\"%@\n =:"[random() % 15]);
    }
    rules_in({text}, kCuda10);
    std::string repaired = text;
    const bool announced = !repair_defects(repaired, kCuda10).empty();
    EXPECT_EQ(announced, repaired != text);
  }
}

}  // namespace rollcage::inspect
