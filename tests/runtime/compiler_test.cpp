#include <unistd.h>

#include "runtime/checks.hpp"

namespace rollcage::runtime {
namespace {

using Language = Compiler::Language;

constexpr char kCudaSource[] = R"(extern "C" __global__ void k(float* p) { *p = 2; })";

std::string ir_with(const std::string& body, const std::string& declarations) {
  return R"(target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @k(float* %p) {
)" + body +
         "\nret void\n}\n" + declarations + R"(
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
!nvvm.annotations = !{!1}
!1 = !{void (float*)* @k, !"kernel", i32 1}
)";
}

// Each stores 2.0f through its one parameter.
std::vector<Compiler::Source> one_of_each_language() {
  return {{.text = kCudaSource},
          {Language::nvvm_ir, ir_with("%v = call float @__nv_sqrtf(float 4.0)\nstore float %v, float* %p",
                                      "declare float @__nv_sqrtf(float)")},
          {Language::ptx, Compiler().compile({.text = kCudaSource}, "compute_75").image}};
}

std::string with_long_path(std::string ptx) {
  return ptx.insert(ptx.find(".visible"), ".file 1 \"/" + std::string(30'000, 'd') + "/k.cu\"\n");
}

TEST(MovedProgram, StillCompiles) {
  ASSERT_EQ(chdir("/"), 0);
  EXPECT_TRUE(Compiler().compile({.text = kCudaSource}, "sm_80").image.starts_with("\177ELF"));
}

TEST(CompileSource, EachLanguageGivesACubin) {
  for (const Compiler::Source& source : one_of_each_language()) {
    const Compiler::Output output = Compiler().compile(source, "sm_80");
    EXPECT_TRUE(output.image.starts_with("\177ELF"));
    EXPECT_EQ(output.log, "");
  }
  EXPECT_EQ(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), nullptr);
}

TEST(CompileSource, HeadersOptionsAndWarningsArrive) {
  const auto output =
      Compiler().compile({.text = "#include \"a b.h\"\n__global__ void k(int* p) { int idle; *p = A + B; }",
                          .options = {"-DB=1000"},
                          .headers = {{"a b.h", "#define A 234"}}},
                         "compute_75");
  EXPECT_NE(output.image.find("1234"), std::string::npos);
  EXPECT_NE(output.log.find("idle"), std::string::npos);
}

TEST(CompileSource, AnErrorCarriesTheLog) {
  const Compiler compiler;
  EXPECT_RULE(compiler.compile({.text = "int x = missing;", .name = "mine.cu"}, "sm_80"), "compile-failed",
              "mine.cu(1)");
  EXPECT_RULE(compiler.compile({Language::nvvm_ir, "nonsense"}, "sm_80"), "compile-failed", "parse");
  EXPECT_RULE(compiler.compile({Language::ptx, kTestKernels + std::string("junk")}, "sm_80"),
              "compile-failed", "ptxas");
}

TEST(CompileSource, ABadRequestIsRefused) {
  const Compiler compiler;
  for (const char* architecture : {"", "90", "sm_", "sm_80 -G", "lto_80"})
    EXPECT_RULE(compiler.compile({.text = kCudaSource}, architecture), "compile-failed",
                "not an architecture");
  EXPECT_RULE(compiler.compile({.text = std::string("int a;\0int b;", 13)}, "sm_80"), "compile-failed",
              "NUL");
  EXPECT_RULE(compiler.compile({.text = kCudaSource, .options = {"-dlto"}}, "sm_80"), "compile-failed",
              "no loadable");
  EXPECT_RULE(compiler.compile({Language::ptx, kTestKernels}, "compute_80"), "compile-failed", "sm_80");
  EXPECT_RULE(Compiler("/no/such/toolkit").compile({}, "sm_80"), "cuda-unavailable", "/no/such/toolkit");
}

TEST(CompileSource, ACrashIsAnErrorWithItsSuspect) {
  const std::string broken = ir_with("%b = bitcast float* %p to i8*\ncall void @llvm.memset.p0i8.i64(i8* %b)",
                                     "declare void @llvm.memset.p0i8.i64(i8*)");
  try {
    Compiler().compile({Language::nvvm_ir, broken}, "sm_80");
    ADD_FAILURE() << "it compiled";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("intrinsic-signature"), std::string::npos) << error.what();
    EXPECT_FALSE(error.details().empty());
  }
}

TEST(CompileSource, AKnownDefectIsRepaired) {
  const auto output = Compiler().compile({Language::ptx, with_long_path(kTestKernels)}, "sm_80");
  EXPECT_NE(output.log.find("repair[long-path]"), std::string::npos);
  EXPECT_TRUE(output.image.starts_with("\177ELF"));
}

using DriverModule = OnDriver;

TEST_F(DriverModule, PtxThatWouldCrashTheDriverIsRepaired) {
  EXPECT_EQ(Kernel(Module(context, with_long_path(kTestKernels)), "store").parameter_sizes().size(), 2U);
}

// The GPU puts the first of these 48 bytes in.
TEST_F(DriverModule, AnOverAlignedParameterHidesNoOthers) {
  const Module aligned(context, R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry k(.param .align 64 .b8 map[128], .param .u64 out, .param .u32 count) { ret; })");
  EXPECT_EQ(Kernel(aligned, "k").parameter_sizes().size(), 3U);
}

TEST_F(DriverModule, ABadImageIsExplained) {
  const auto changed = [](const std::string& from, const std::string& to) {
    std::string ptx = kTestKernels;
    return ptx.replace(ptx.find(from), from.size(), to);
  };
  EXPECT_RULE(Module(context, ""), "image-invalid");
  EXPECT_RULE(Module(context, "int main() {}"), "image-invalid");
  EXPECT_RULE(Module(context, "\177ELF"), "image-truncated");
  EXPECT_RULE(Module(context, changed("8.0", "99.0")), "ptx-too-new");
  EXPECT_RULE(Module(context, changed("8.0\n.target sm_75", "8.8\n.target sm_121a")), "no-code-for-gpu");
  EXPECT_RULE(Kernel(module, "absent"), "kernel-not-found", "nothing, spin, store, wide");
  EXPECT_RULE(Kernel(module, std::string_view("store\0x", 7)), "kernel-not-found");
  // What follows the view is not part of it.
  const std::string longer = kTestKernels + std::string(".version junk");
  EXPECT_EQ(Kernel(Module(context, {longer.data(), sizeof kTestKernels - 1}), "spin").name(), "spin");
}

using GpuModule = OnDriver;

TEST_F(GpuModule, EachLanguageRuns) {
  for (const Compiler::Source& source : one_of_each_language()) {
    const std::string image = Compiler().compile(source, context.architecture()).image;
    const Buffer result = pool.allocate<float>(stream, 1);
    stream.zero(result.view());
    stream.launch(Kernel(Module(context, image), "k"), {}, result);
    EXPECT_EQ(std::bit_cast<float>(first_of(result)), 2);
    EXPECT_RULE(Module(context, image.substr(0, image.size() / 2)), "image-truncated");
  }
}

TEST_F(GpuModule, RecordsArriveByValueAndSharedMemoryIsOptedIn) {
  const Layout layout = Layout::record({{"values", Layout::array(Layout::of<uint32_t>(), 8000)}});
  const std::string source = layout.declaration("Big") + R"(
    extern "C" __global__ void none() {}
    extern "C" __global__ void last(char first, const __grid_constant__ Big big, unsigned* out, char extra) {
      extern __shared__ volatile unsigned scratch[];
      scratch[15000] = big.values[7999];
      *out = scratch[15000] + first + extra;
    })";
  const Module code(context, Compiler().compile({.text = source}, context.architecture()).image);
  const Kernel last(code, "last");
  const Buffer out = pool.allocate<uint32_t>(stream, 1);
  Record record(layout);
  record.set("values[7999]", 700U);
  stream.launch(Kernel(code, "none"), {});
  stream.launch(last, {.shared_bytes = 64 << 10}, char{70}, record, out, char{7});
  EXPECT_EQ(first_of(out), 777U);
  EXPECT_RULE(stream.launch(last, {}, char{}, record, out), "argument-mismatch", "1, 32000, 8, 1 bytes");
}

}  // namespace
}  // namespace rollcage::runtime
