#include "runtime/checks.hpp"

namespace rollcage::runtime {
namespace {

Layout particle() {
  const Layout vector = Layout::record({{"x", Layout::of<float>()}, {"y", Layout::of<double>()}});
  return Layout::record({{"alive", Layout::of<bool>()}, {"path", Layout::array(vector, 3)}});
}

TEST(HostRecord, FieldsAreReachedByPath) {
  Record record(particle());
  record.set("path[2].y", 1.5);
  EXPECT_EQ(record.get<double>("path[2].y"), 1.5);
  EXPECT_EQ(record.get<double>("path[1].y"), 0);
  EXPECT_EQ(record.layout().offset("path[2].y"), 48U);
  EXPECT_EQ(record.layout().at("path").offset("[1].y"), 24U);
  EXPECT_TRUE(record.layout().at("") == particle());
  EXPECT_FALSE(record.layout().at("path[0]") == particle());
  record.bytes()[0] = std::byte{7};
  EXPECT_TRUE(record.get<bool>("alive"));
}

TEST(HostRecord, ABadPathOrTypeIsRefused) {
  Record record(particle());
  for (const char* path :
       {"", "path", "path[0]", "path[3].y", "path[-1].y", "path[].y", "path[0", "path[0]y", "[0]", ".alive",
        "alive.", "alive[0]", "path.y", "path[0].z", "path[0].x", "path[18446744073709551616].y"})
    EXPECT_RULE(record.set(path, 1.0), "field-mismatch") << path;
  EXPECT_RULE(record.get<int64_t>("path[0].y"), "field-mismatch", "is double, not long long");
  const Record taken = std::move(record);
  EXPECT_RULE(record.get<bool>("alive"), "field-mismatch", "moved");  // NOLINT(bugprone-use-after-move)
}

TEST(HostLayout, NamesCannotBecomeCode) {
  const Layout number = Layout::of<int>();
  for (const char* name :
       {"", "1a", "a b", "a;int b", "a\n#error", "int", "__shared__", "_X", "rollcage_x", "é"}) {
    EXPECT_RULE(Layout::record({{name, number}}), "layout-invalid") << name;
    EXPECT_RULE(number.declaration(name), "layout-invalid") << name;
  }
  EXPECT_EQ(Layout::record({{"in", number}, {"_x", number}, {"int_", number}, {"a__1", number}}).size(), 16U);
  EXPECT_RULE(Layout::packed({{"a", number}, {"a", number}}), "layout-invalid", "two fields");
  EXPECT_RULE(Layout::record({}), "layout-invalid");
  EXPECT_RULE(Layout::array(number, 0), "layout-invalid");
}

TEST(HostLayout, SizesCannotWrap) {
  const Layout half = Layout::array(Layout::of<uint8_t>(), size_t{1} << 55);
  EXPECT_EQ(Layout::record({{"a", half}, {"b", half}}).size(), size_t{1} << 56);
  EXPECT_RULE(Layout::record({{"a", half}, {"b", half}, {"c", half}}), "size-overflow");
  EXPECT_RULE(Layout::array(half, 512), "size-overflow");
}

TEST(HostLayout, NestingHasNoLimitAndLengthensNoName) {
  constexpr int kDepth = 50'000;
  Layout layout = Layout::of<int>();
  std::string path = "a";
  for (int depth = 0; depth < kDepth; ++depth) layout = Layout::record({{"a", layout}});
  for (int depth = 1; depth < kDepth; ++depth) path += ".a";
  EXPECT_TRUE(layout.at(path) == Layout::of<int>());
  const std::string text = layout.declaration("Deep");
  size_t longest = 0;
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != text.npos; start = end + 1)
    longest = std::max(longest, end - start);
  EXPECT_LT(longest, 160U);
}

TEST(HostLayout, ASharedRecordIsDeclaredOnce) {
  Layout layout = Layout::of<char>();
  for (int depth = 0; depth < 40; ++depth) layout = Layout::record({{"left", layout}, {"right", layout}});
  EXPECT_EQ(layout.size(), size_t{1} << 40);
  EXPECT_LT(layout.declaration("Tree").size(), 40'000U);
}

TEST(CompileLayout, TheAssertionsCatchAnotherLayout) {
  const Layout layout = Layout::record({{"a", Layout::of<float>()}, {"b", Layout::of<int>()}});
  std::string text = layout.declaration("One") + layout.declaration("Same") +
                     "__global__ void k(One* o, Same* s) { o = s; }";
  EXPECT_FALSE(Compiler().compile({.text = text}, "compute_75").image.empty());
  const std::string fields = "  float a;\n  int b;\n";
  text.replace(text.find(fields), fields.size(), "int b; float a;\n");
  EXPECT_RULE(Compiler().compile({.text = text}, "compute_75"), "compile-failed", "\"offset\"");
}

}  // namespace
}  // namespace rollcage::runtime
