#include <sys/mman.h>
#include <unistd.h>

#include "runtime/checks.hpp"

namespace rollcage::runtime {
namespace {

using DriverMemory = OnDriver;

TEST_F(DriverMemory, ValuesSurviveEveryKindOfCopy) {
  const Buffer first = pool.allocate<int>(stream, 4);
  const Buffer second = pool.allocate<int>(stream, 4);
  const Buffer pinned = Buffer::pinned<int>(context, 4);
  std::vector<int> values{1, 2, 3, 4};
  stream.write(first.view<int>(), values);
  stream.copy(second.view<int>(), first.view<int>());
  stream.zero(second.view<int>().subview(1, 2));
  stream.copy(pinned.view<int>(), second.view<int>());
  stream.wait();
  EXPECT_EQ(pinned.view<int>().get(3), 4);
  pinned.view<int>(8, 2).set(0, 9);
  EXPECT_EQ(pinned.view<int>().host_span()[2], 9);
  stream.zero(pinned.view<int>(0, 1));
  stream.read(values, pinned.view<int>());
  EXPECT_EQ(values, (std::vector{0, 0, 9, 4}));
}

TEST_F(DriverMemory, ViewsStayInsideTheirBuffer) {
  const Buffer buffer = Buffer::pinned(context, 18);
  const View<int> view = buffer.view<int>(4, 3);
  EXPECT_EQ(view.subview(3, 0).size(), 0U);
  EXPECT_EQ(buffer.view<short>().size(), 9U);
  EXPECT_RULE(buffer.view<int>(), "view-invalid", "whole number");
  EXPECT_RULE(buffer.view<int>(4, 4), "view-invalid");
  EXPECT_RULE(buffer.view<int>(20, 0), "view-invalid");
  EXPECT_RULE(buffer.view<int>(2, 1), "view-invalid", "aligned");
  EXPECT_RULE(buffer.view<int>(0, size_t{1} << 62), "view-invalid");
  EXPECT_RULE(view.subview(2, 2), "view-invalid");
  EXPECT_RULE(view.subview(1, SIZE_MAX), "view-invalid");
  EXPECT_RULE(view.get(3), "view-invalid");
  EXPECT_RULE(view.set(SIZE_MAX, 0), "view-invalid");
  EXPECT_RULE(pool.allocate<int>(stream, 1).view<int>().get(0), "view-invalid", "device memory");
}

TEST_F(DriverMemory, AViewOfAReleasedBufferIsAnError) {
  Buffer buffer = Buffer::pinned<int>(context, 2);
  const View<int> view = buffer.view<int>();
  Buffer heir = std::move(buffer);
  view.set(0, 1);
  heir = Buffer();
  int values[2] = {};
  EXPECT_RULE(view.get(0), "buffer-released");
  EXPECT_RULE(view.host_span(), "buffer-released");
  EXPECT_RULE(view.subview(0, 1), "buffer-released");
  EXPECT_RULE(heir.view(), "buffer-released");
  EXPECT_RULE(stream.zero(view), "buffer-released");
  EXPECT_RULE(stream.use(view), "buffer-released");
  EXPECT_RULE(stream.read(values, view), "buffer-released");
  EXPECT_RULE(stream.write(view, values), "buffer-released");
  EXPECT_RULE(stream.launch(store, {}, view, 1), "buffer-released", "argument 1");
  EXPECT_RULE(stream.launch(store, {}, heir, 1), "buffer-released", "argument 1");
  const View<int> on_device = pool.allocate<int>(stream, 2).view<int>();
  EXPECT_RULE(stream.launch(store, {}, on_device, 1), "buffer-released", "argument 1");
}

TEST_F(DriverMemory, CopiesAreChecked) {
  const Buffer buffer = pool.allocate<int>(stream, 2048);
  const View<int> view = buffer.view<int>();
  std::vector<int> shorter(2047);
  EXPECT_RULE(stream.read(shorter, view), "copy-mismatch", "8,188 bytes");
  EXPECT_RULE(stream.write(view, shorter), "copy-mismatch");
  EXPECT_RULE(stream.copy(view.subview(0, 4), view.subview(3, 4)), "copy-mismatch", "overlap by 4 bytes");
  stream.copy(view.subview(0, 4), view.subview(4, 4));
  EXPECT_RULE(stream.write(view, {shorter.data(), (size_t{1} << 62) + 2048}), "size-overflow");

  auto* pages = static_cast<int*>(mmap(nullptr, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  stream.write(view, {pages, 2048});
  EXPECT_RULE(stream.read({pages, 2048}, view), "host-range-invalid");
  munmap(pages, 8192);
}

TEST_F(DriverMemory, MappingThatRunsPastItsFileIsRefused) {
  Buffer buffer = pool.allocate<int>(stream, 2048);
  const int file = memfd_create("one page", 0);
  ASSERT_EQ(ftruncate(file, 4096), 0);
  auto* pages = static_cast<int*>(mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  EXPECT_RULE(stream.write(buffer.view<int>(), {pages, 2048}), "host-range-invalid");
  EXPECT_RULE(stream.read({pages, 2048}, buffer.view<int>()), "host-range-invalid");
  ASSERT_EQ(ftruncate(file, 8192), 0);
  stream.write(buffer.view<int>(), {pages, 2048});
  munmap(pages, 8192);
  close(file);
}

TEST_F(DriverMemory, SizesAreChecked) {
  EXPECT_RULE(pool.allocate<double>(stream, size_t{1} << 61), "size-overflow");
  EXPECT_RULE(Buffer::pinned(context, SIZE_MAX), "size-overflow");
  try {
    pool.allocate(stream, size_t{1} << 45);
    ADD_FAILURE() << "32 TiB were allocated";
  } catch (const Error& error) {
    EXPECT_EQ(error.driver_code(), 2) << error.what();
  }
  const Buffer empty = pool.allocate(stream, 0);
  stream.copy(empty.view(), Buffer::pinned(context, 0).view());
  stream.read({}, empty.view());
}

TEST_F(DriverMemory, ABlockGoesBackToItsPool) {
  Buffer buffer = pool.allocate(stream, 1 << 20);
  EXPECT_EQ(pool.bytes_in_use(), 1U << 20);
  buffer.release();
  stream.wait();
  pool.trim();
  EXPECT_EQ(pool.bytes_in_use(), 0U);
}

TEST_F(DriverMemory, AnAsynchronousCopyKeepsBothEnds) {
  constexpr size_t kCount = 1 << 20;
  const Buffer result = pool.allocate<uint32_t>(stream, kCount);
  const Stream other(context);
  Buffer source = Buffer::pinned<uint32_t>(context, kCount);
  Buffer between = pool.allocate<uint32_t>(stream, kCount);
  source.view<uint32_t>().set(0, 41);
  other.launch(spin, {}, 300 * kMillisecond);
  other.copy(between.view(), source.view());
  other.copy(result.view(), between.view());
  source.release();
  between.release();
  // Had it gone back at once, these would be the same bytes.
  const Buffer next = pool.allocate<uint32_t>(stream, kCount);
  stream.launch(store, {}, next, 5);
  EXPECT_FALSE(Event(other).done()) << "a release waited";
  other.wait();
  EXPECT_EQ(first_of(result), 41U);
  EXPECT_EQ(first_of(next), 5U);
}

}  // namespace
}  // namespace rollcage::runtime
