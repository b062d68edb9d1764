#include "formats/image.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "formats/cubin.hpp"
#include "formats/ptx_pointers.hpp"
#include "formats/samples.hpp"

namespace rollcage::formats {

TEST(Image, IsMeasuredWhateverFollowsIt) {
  for (const auto& [file, kind] : {std::pair{"sample.cubin", ImageKind::cubin},
                                   {"zstd.fatbin", ImageKind::fatbin},
                                   {"sample.ptx", ImageKind::ptx}}) {
    const std::string image = sample(file) + std::string(kind == ImageKind::ptx ? 1 : 0, '\0');
    const ImageExtent extent = measure_image(image + std::string(9000, 'x'));
    EXPECT_EQ(extent.kind, kind);
    EXPECT_EQ(extent.size, image.size());
    EXPECT_FALSE(measure_image(image).truncated);
    for (const size_t kept : {size_t{300}, image.size() / 2, image.size() - 1}) {
      EXPECT_TRUE(measure_image(image.substr(0, kept)).truncated) << file << " cut to " << kept;
    }
  }
}

TEST(Image, UnknownBytesAreNeverCalledTruncated) {
  for (const std::string& bytes :
       {std::string(), std::string("// C++\nint x;"), *support::read_file("/bin/sh")}) {
    EXPECT_EQ(measure_image(bytes).kind, ImageKind::unknown);
    EXPECT_FALSE(measure_image(bytes).truncated);
  }
}

TEST(Image, WrapperGivesTheAddressToFollow) {
  const uint64_t wrapper[] = {0x1466243b1, 0xabc000, 0};
  EXPECT_EQ(measure_image({reinterpret_cast<const char*>(wrapper), sizeof wrapper}).wrapped, 0xabc000U);
}

TEST(Image, FatbinListsItsCode) {
  const std::string image = sample("zstd.fatbin");
  const auto list = list_code(image);
  ASSERT_EQ(list->size(), 2U);
  for (const Code& code : *list) {
    EXPECT_EQ(code.architecture.text(), code.kind == Code::Kind::ptx ? "sm_90a" : "sm_100f");
    EXPECT_EQ(code.ptx_version.text(), code.kind == Code::Kind::ptx ? "9.0" : "0.0");
  }
}

TEST(Image, PackedPtxIsUnpackedWithinTheLimit) {
  for (const auto& [file, packing] :
       {std::pair{"lz4.fatbin", Code::Packing::lz4}, {"zstd.fatbin", Code::Packing::zstd}}) {
    const std::string image = sample(file);
    const auto list = list_code(image);
    const auto code = std::ranges::find(*list, Code::Kind::ptx, &Code::kind);
    ASSERT_NE(code, list->end());
    EXPECT_EQ(code->packing, packing);
    EXPECT_TRUE(kernel_signatures(*unpack(*code, 1 << 20)).contains("gather"));
    EXPECT_FALSE(unpack(*code, 100));
  }
}

TEST(Cubin, GivesItsArchitectureAndFrames) {
  const std::string image = sample("sample.cubin");
  EXPECT_EQ(cubin_architecture(image).text(), "sm_90a");
  const auto symbols = cubin_symbols(image);
  const auto kernel = std::ranges::find(symbols, true, &CubinSymbol::kernel);
  ASSERT_NE(kernel, symbols.end());
  EXPECT_EQ(kernel->name, "gather");
  EXPECT_EQ(kernel->frame_bytes, 20000U);
}

// The sanitizers watch the reads; the copy is exactly as long as the view.
TEST(Image, DamagedBytesYieldOnlyViewsOfThemselves) {
  std::mt19937 random(1);
  for (const char* file : {"sample.cubin", "zstd.fatbin", "lz4.fatbin", "sample.ptx"}) {
    const std::string whole = sample(file);
    for (int round = 0; round < 300; ++round) {
      std::vector<char> bytes(whole.begin(), whole.end() - (round % 2 ? random() % whole.size() : 0));
      for (int hit = 0; hit < 20; ++hit) bytes[random() % bytes.size()] = static_cast<char>(random());
      const std::string_view image(bytes.data(), bytes.size());
      const ImageExtent extent = measure_image(image);
      EXPECT_EQ(extent.truncated, extent.size > image.size());
      cubin_symbols(image);
      kernel_signatures(image);
      const auto list = list_code(image);
      for (const Code& code : list ? *list : std::vector<Code>()) {
        EXPECT_LE(code.stored.data() + code.stored.size(), image.data() + image.size());
        (void)unpack(code, 1 << 20);
      }
    }
  }
}

}  // namespace rollcage::formats
