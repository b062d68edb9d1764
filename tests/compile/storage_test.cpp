#include <gtest/gtest.h>

#include <filesystem>
#include <thread>

#include "compile/cache.hpp"
#include "compile/job_files.hpp"
#include "compile/wire.hpp"
#include "support/file.hpp"

namespace rollcage::compile {

class Storage : public testing::Test {
 protected:
  Storage() { folder_ = mkdtemp(folder_.data()); }
  ~Storage() override { std::filesystem::remove_all(folder_); }

  void put(const std::string& name, std::string_view bytes) {
    ASSERT_TRUE(support::write_file(folder_ + "/" + name, bytes));
  }
  void save(const Job& job) {
    for (const auto& [name, bytes] : job_files(job)) put(name, bytes);
  }
  void edit_job(const std::string& from, const std::string& to) {
    std::string text = *support::read_file(folder_ + "/job.json");
    put("job.json", text.replace(text.find(from), from.size(), to));
  }

  std::string folder_ = testing::TempDir() + "rollcage-XXXXXX";
  const Job job_{.compiler = {Family::jitlink, "/lib/libnvJitLink.so", {12, 4}},
                 .abi = "12_4",
                 .calls = {{Step::create, {"-arch=sm_90", "caf\xe9\n"}},
                           {Step::add, {}, {{"../name", std::string("a\0b", 3), 2}, {std::nullopt, ""}}}},
                 .files_read = {{"inc/h.h", "#define X"}}};
};

static support::Digest key_for(int number) {
  return support::digest(std::to_string(number));
}

TEST_F(Storage, JobComesBackByteForByte) {
  save(job_);
  const auto loaded = load_job(folder_);
  ASSERT_TRUE(loaded) << loaded.error().message;
  EXPECT_EQ(encode(loaded->calls, loaded->files_read, loaded->abi),
            encode(job_.calls, job_.files_read, job_.abi));
  EXPECT_EQ(loaded->compiler.title(), "nvJitLink 12.4");
}

TEST_F(Storage, EntryLargerThanTheWholeCacheIsNotRead) {
  const std::string value(1000 - sizeof(support::Digest), 'x');
  ASSERT_TRUE(Cache(folder_, 1000).store(key_for(1), value));
  EXPECT_EQ(Cache(folder_, 1000).find(key_for(1)), value);
  EXPECT_FALSE(Cache(folder_, 999).find(key_for(1)));
}

TEST_F(Storage, UnusableJobSaysWhy) {
  for (const auto& [from, to, why] : {std::tuple{"\"format\": 1", "\"format\": 2", "format 2"},
                                      {"input-1.bin", "../input-1.bin", "outside the folder"},
                                      {"\"size\": 3", "\"size\": 4", "has 3 bytes"},
                                      {"\"create\"", "\"verify\"", "call 1 cannot be"},
                                      {"nvjitlink", "gcc", "'gcc' is unknown"},
                                      {"{", "", "stops being JSON"}}) {
    save(job_);
    edit_job(from, to);
    EXPECT_NE(load_job(folder_).error().message.find(why), std::string::npos) << why;
  }
}

TEST_F(Storage, CutMessageIsRejected) {
  const std::string bytes = encode(job_.calls);
  for (size_t size = 0; size <= bytes.size(); ++size) {
    std::vector<JobCall> calls;
    EXPECT_EQ(decode(bytes.substr(0, size), calls), size == bytes.size());
  }
}

TEST_F(Storage, DamagedOrMisplacedEntryIsAMiss) {
  const Cache cache(folder_, 1 << 20);
  ASSERT_TRUE(cache.store(key_for(1), "value"));
  EXPECT_EQ(cache.find(key_for(1)), "value");
  const std::string name = "entries/" + key_for(1).hex();
  const std::string entry = *support::read_file(folder_ + "/" + name);
  put("entries/" + key_for(2).hex(), entry);
  EXPECT_FALSE(cache.find(key_for(2)));
  for (size_t at = 0; at < entry.size(); ++at) {
    put(name, entry.substr(0, at));
    EXPECT_FALSE(cache.find(key_for(1)));
    put(name, std::string(entry).replace(at, 1, 1, static_cast<char>(entry[at] ^ 1)));
    EXPECT_FALSE(cache.find(key_for(1)));
  }
}

TEST_F(Storage, LeastRecentlyUsedEntriesGoFirst) {
  const Cache cache(folder_, 10'000);
  for (int number = 0; number < 3; ++number) {
    ASSERT_TRUE(cache.store(key_for(number), std::string(2'800, 'x')));
    std::filesystem::last_write_time(
        folder_ + "/entries/" + key_for(number).hex(),
        std::filesystem::file_time_type::clock::now() - std::chrono::hours(9 - number));
  }
  EXPECT_TRUE(cache.find(key_for(0)));
  put("tally", "damaged");
  ASSERT_TRUE(cache.store(key_for(3), std::string(2'800, 'x')));
  EXPECT_TRUE(cache.find(key_for(0)) && cache.find(key_for(2)) && cache.find(key_for(3)));
  EXPECT_FALSE(cache.find(key_for(1)));
}

TEST_F(Storage, ManyWritersStayWithinTheLimit) {
  const Cache cache(folder_, 20'000);
  const auto churn = [&] {
    for (int round = 0; round < 200; ++round) {
      const std::string value(1'000, static_cast<char>(round % 40));
      EXPECT_TRUE(cache.store(key_for(round % 40), value));
      EXPECT_EQ(cache.find(key_for(round % 40)).value_or(value), value);
    }
  };
  { const std::jthread threads[] = {std::jthread(churn), std::jthread(churn), std::jthread(churn)}; }
  EXPECT_LE(cache.statistics()->bytes, 20'000U);
  put("entries/notes.txt", "the user's");
  ASSERT_TRUE(cache.clear());
  EXPECT_EQ(cache.statistics()->entries, 0U);
  EXPECT_TRUE(std::filesystem::exists(folder_ + "/entries/notes.txt"));
}

}  // namespace rollcage::compile
