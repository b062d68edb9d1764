#include "formats/limits.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "formats/cubin.hpp"
#include "formats/image.hpp"
#include "formats/ir_layout.hpp"
#include "formats/made_images.hpp"
#include "formats/ptx_pointers.hpp"

namespace rollcage::formats {
namespace {

std::string limit_passed(std::string_view bytes) {
  const auto within = check_limits(bytes);
  return within ? "" : within.error().message;
}

// An entry that claims to unpack to `size`.
std::string entry_claiming(uint64_t size) {
  return made_entry(".version 8.0").replace(56, sizeof size, bytes_of(size));
}

TEST(Limits, SizeDependsOnTheKind) {
  // Only the pages that are touched take memory.
  void* memory = mmap(nullptr, kLargestImage + 1, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  auto* bytes = static_cast<char*>(memory);
  for (const auto& [start, limit, shown] : {std::tuple{std::string(".version 8.0"), kLargestText, "256 MiB"},
                                            {"define void @f()", kLargestText, "256 MiB"},
                                            {made_elf(ET_EXEC, {}), kLargestImage, "4 GiB"},
                                            {made_fatbin(""), kLargestImage, "4 GiB"}}) {
    start.copy(bytes, start.size());
    EXPECT_EQ(limit_passed({bytes, limit}), "");
    EXPECT_EQ(limit_passed({bytes, limit + 1}), std::string("it is larger than the limit of ") + shown);
  }
  munmap(memory, kLargestImage + 1);
}

TEST(Limits, NestingCountsOnlyRealBrackets) {
  const auto kernel = [](size_t depth) {
    return ".entry k()" + std::string(depth, '{') + std::string(depth, '}');
  };
  EXPECT_EQ(kernel_signatures(kernel(200)).size(), 1U);
  EXPECT_EQ(kernel_signatures(kernel(201)).size(), 0U);
  const std::string many(201, '{');
  EXPECT_EQ(limit_passed(".file 1 \"" + many + "\" // " + many + "\n" + kernel(200) + kernel(200)), "");
  EXPECT_EQ(limit_passed("@a = global c\"" + many + "\" ; " + many), "");
  EXPECT_EQ(limit_passed("int a" + many), "");
  EXPECT_EQ(limit_passed("%a = type " + std::string(300, '}') + many),
            "its brackets nest deeper than the limit of 200");
}

TEST(Limits, FatbinUnpacksInProportionToItsSize) {
  const auto fatbin = [](uint64_t second) {
    return made_fatbin(entry_claiming(1000) + entry_claiming(second));
  };
  const uint64_t limit = (64 << 20) + 100 * fatbin(0).size();
  EXPECT_EQ(limit_passed(fatbin(limit - 1000)), "");
  EXPECT_TRUE(limit_passed(fatbin(limit - 999)).starts_with("it unpacks to 64.0"));

  const auto roomy = [](uint64_t size) {
    return made_fatbin(entry_claiming(size)) + std::string(3 << 20, 0);
  };
  EXPECT_EQ(limit_passed(roomy(kLargestText)), "");
  EXPECT_EQ(limit_passed(roomy(kLargestText + 1)), "its PTX for sm_80 is larger than the limit of 256 MiB");
}

TEST(Limits, NoMemoryIsSetAsideForASizeThatTheDataCannotHave) {
  const std::string fatbin = made_fatbin(entry_claiming(uint64_t{1} << 60));
  Code code = list_code(fatbin)->at(0);
  for (const Code::Packing packing : {Code::Packing::zstd, Code::Packing::lz4}) {
    code.packing = packing;
    EXPECT_EQ(unpack(code, UINT64_MAX).error().message, "its compressed data is damaged");
  }
}

TEST(Limits, SymbolsThatShareOneNameAreReadOnlyInProportionToTheFile) {
  EXPECT_EQ(cubin_symbols(made_cubin(4, std::string(100'000, 'k'), 1)).size(), 4U);
  EXPECT_EQ(cubin_symbols(made_cubin(100, std::string(100'000, 'k'), 1)).size(), 4U);
}

TEST(Limits, ChainOfNamedTypesHasItsSizeHoweverLong) {
  std::string text = "%t0 = type i8\n";
  for (int link = 1; link <= 20'000; ++link)
    text += "%t" + std::to_string(link) + " = type {i8, %t" + std::to_string(link - 1) + "}\n";
  const IrModule module = read_ir(text);
  IrLayouts layouts(module);
  EXPECT_EQ(layouts.of("%t20000").size, 20'001U);
  EXPECT_EQ(layouts.of("%t19950").size, 19'951U);
}

}  // namespace
}  // namespace rollcage::formats
