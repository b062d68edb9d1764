#include "compile/cache.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>

#include "compile/dependency.hpp"
#include "compile/wire.hpp"
#include "formats/bytes.hpp"
#include "support/file.hpp"
#include "support/guest.hpp"

namespace rollcage::compile {
namespace {

using support::Digest;

constexpr std::string_view kEntryFolder = "/entries";
constexpr std::string_view kDigestFolder = "/digests";
constexpr size_t kKeyDigits = 32;
constexpr uint64_t kLargestNote = 4096;  // the tally, or a file's digest

// The seal covers the format and the key too, so that no entry can pass for another.
std::string seal_for(const Digest& key, std::string_view value) {
  return encode(key.then(kWireFormat).then(value));
}

std::string sealed(const Digest& key, std::string_view value) {
  return seal_for(key, value).append(value);
}

std::optional<std::string> unsealed(const Digest& key, int file, uint64_t limit = kLargestNote) {
  struct stat status {};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || static_cast<uint64_t>(status.st_size) > limit)
    return std::nullopt;
  auto bytes = support::read_all(file);
  if (!bytes || !bytes->starts_with(seal_for(key, formats::slice(*bytes, sizeof(Digest)))))
    return std::nullopt;
  return std::move(bytes->erase(0, sizeof(Digest)));
}

std::string path_of(const std::string& folder, std::string_view part, const Digest& key) {
  return folder + std::string(part) + "/" + key.hex();
}

support::Descriptor open_entry(const std::string& path) {
  return support::Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

struct StoredFile {
  std::string path;
  uint64_t size;
  std::pair<time_t, long> used;
  bool draft;  // being written, or left by a writer that died
};

support::Result<std::vector<StoredFile>> list_files(const std::string& cache, std::string_view part) {
  const std::string folder = cache + std::string(part);
  std::vector<StoredFile> files;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing && errno != ENOENT) return support::system_error("cannot read " + folder);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    struct stat status {};
    if (std::min(name.find_first_not_of("0123456789abcdef"), name.size()) != kKeyDigits) continue;
    if (fstatat(dirfd(listing.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    files.push_back({folder + "/" + entry->d_name,
                     static_cast<uint64_t>(status.st_size),
                     {status.st_mtime, status.st_mtim.tv_nsec},
                     name.size() > kKeyDigits});
  }
  return files;
}

// The running totals, locked for as long as this lives. They spare each store a walk over the folder.
class Tally {
 public:
  static constexpr uint64_t kUnknown = formats::kHugeSize;

  Tally(const std::string& folder, int patience_ms)
      : file_(open((folder + "/tally").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)),
        lock_(file_.get(), patience_ms) {
    const auto stored = lock_ ? unsealed({}, file_.get()) : std::nullopt;
    if (!stored || !decode(*stored, bytes, hits, misses)) bytes = kUnknown;
  }
  Tally(const Tally&) = delete;
  ~Tally() {
    if (!lock_) return;
    const std::string stored = sealed({}, encode(bytes, hits, misses));
    const bool longer = lseek(file_.get(), 0, SEEK_END) > static_cast<off_t>(stored.size());
    if (lseek(file_.get(), 0, SEEK_SET) == 0 && (!longer || ftruncate(file_.get(), 0) == 0)) {
      (void)support::write_all(file_.get(), stored);
    }
  }

  uint64_t bytes = kUnknown;
  uint64_t hits = 0;
  uint64_t misses = 0;

 private:
  support::Descriptor file_;
  support::FileLock lock_;
};

// Returns what is left. It goes well under the limit, so that the walk is rare.
uint64_t make_room(const std::string& folder, uint64_t limit, uint64_t needed) {
  auto files = list_files(folder, kEntryFolder);
  if (!files) return 0;
  uint64_t total = 0;
  for (const StoredFile& file : *files) total += file.size;
  if (total + needed <= limit) return total;
  std::ranges::sort(*files, {}, &StoredFile::used);
  for (const StoredFile& file : *files) {
    if (total + needed <= limit - limit / 8) break;
    if (unlink(file.path.c_str()) == 0) total -= file.size;
  }
  return total;
}

// In memory as well as on disk, which may be read-only.
struct KnownDigests {
  support::ForkSafeMutex mutex;
  std::map<std::string, Digest> by_identity;
};

std::string default_folder() {
  const char* base = std::getenv("XDG_CACHE_HOME");
  if (base && *base == '/') return std::string(base) + "/rollcage";
  const char* home = std::getenv("HOME");
  return home && *home ? std::string(home) + "/.cache/rollcage" : "";
}

}  // namespace

Cache::Cache(const settings::Settings& settings)
    : Cache(settings.cache_dir.empty() ? default_folder() : settings.cache_dir, settings.cache_size) {}

std::optional<std::string> Cache::find(const Digest& key) const {
  const support::Descriptor file = open_entry(path_of(folder_, kEntryFolder, key));
  auto value = unsealed(key, file.get(), limit_);
  if (value) futimens(file.get(), nullptr);
  return value;
}

support::Result<> Cache::store(const Digest& key, std::string_view value) const {
  const std::string entry = sealed(key, value);
  if (entry.size() > limit_) return {};
  if (auto made = support::make_private_folders(folder_ + std::string(kEntryFolder)); !made) return made;
  Tally tally(folder_, 500);
  if (formats::saturating_add(tally.bytes, entry.size()) > limit_)
    tally.bytes = make_room(folder_, limit_, entry.size());
  tally.bytes += entry.size();
  return support::write_file(path_of(folder_, kEntryFolder, key), entry);
}

void Cache::count(bool hit) const {
  Tally tally(folder_, 20);
  ++(hit ? tally.hits : tally.misses);
}

Digest Cache::contents_of(const std::string& path) const {
  const Digest identity = settled_identity(path);
  if (identity == Digest{}) return observe(Dependency::Kind::contents, path);

  auto& known = support::forever<KnownDigests>();
  std::unique_lock lock(known.mutex);
  if (const auto entry = known.by_identity.find(identity.hex()); entry != known.by_identity.end())
    return entry->second;
  lock.unlock();

  const std::string note = path_of(folder_, kDigestFolder, support::digest(path));
  Digest contents;
  if (const auto stored = unsealed(identity, open_entry(note).get()); !stored || !decode(*stored, contents)) {
    contents = observe(Dependency::Kind::contents, path);
    if (settled_identity(path) != identity) return contents;
    if (support::make_private_folders(folder_ + std::string(kDigestFolder))) {
      (void)support::write_file(note, sealed(identity, encode(contents)));
    }
  }
  lock.lock();
  return known.by_identity[identity.hex()] = contents;
}

support::Result<Cache::Statistics> Cache::statistics() const {
  const auto files = list_files(folder_, kEntryFolder);
  if (!files) return files.error();
  Statistics statistics;
  for (const StoredFile& file : *files) {
    statistics.entries += file.draft ? 0 : 1;
    statistics.bytes += file.size;
  }
  uint64_t estimate = 0;
  const auto tally = unsealed({}, open_entry(folder_ + "/tally").get());
  if (tally) (void)decode(*tally, estimate, statistics.hits, statistics.misses);
  return statistics;
}

support::Result<> Cache::clear() const {
  for (const std::string_view part : {kEntryFolder, kDigestFolder, kInFlightFolder}) {
    const auto files = list_files(folder_, part);
    if (!files) return files.error();
    for (const StoredFile& file : *files) {
      if (unlink(file.path.c_str()) != 0 && errno != ENOENT)
        return support::system_error("cannot remove " + file.path);
    }
    rmdir((folder_ + std::string(part)).c_str());
  }
  unlink((folder_ + "/tally").c_str());
  return {};
}

}  // namespace rollcage::compile
