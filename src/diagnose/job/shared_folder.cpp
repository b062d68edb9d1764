#include "diagnose/job/shared_folder.hpp"

#include <sys/stat.h>

#include "support/file.hpp"

namespace rollcage::diagnose::job {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error))
    paths.push_back(*entry);
  return paths;
}

}  // namespace

SharedFolder::SharedFolder(const std::string& out, std::string own_name)
    : root_(fs::path(out) / ".ranks"), own_name_(std::move(own_name) + ".views") {
  new_questions();
}

bool SharedFolder::make(const char* folder) const {
  if (!support::make_private_folders(root_ / folder)) return false;
  if (std::error_code ignored; !fs::exists(root_ / ".gitignore", ignored))
    (void)support::write_file(root_ / ".gitignore", "*\n");
  return true;
}

std::set<SharedFolder::Round> SharedFolder::rounds() const {
  constexpr std::string_view kPrefix = "round-";
  std::set<Round> found;
  for (const fs::path& path : entries_of(root_)) {
    if (const std::string name = path.filename(); name.starts_with(kPrefix))
      found.insert(std::strtoull(name.c_str() + kPrefix.size(), nullptr, 10));
  }
  return found;
}

std::vector<SharedFolder::Round> SharedFolder::new_questions() {
  const std::set<Round> all = rounds();
  const Round latest = all.empty() ? 0 : *all.rbegin();
  // If it is less than before, someone has emptied the folder.
  return {all.upper_bound(latest < seen_ ? (seen_ = latest, 0) : std::exchange(seen_, latest)), all.end()};
}

void SharedFolder::answer(Round round, const std::vector<View>& views) const {
  if (!outcome(round)) (void)support::write_file(folder_of(round) / own_name_, to_bytes(views));
}

void SharedFolder::leave_last_words(const std::vector<View>& views) const {
  if (make("ended")) (void)support::write_file(root_ / "ended" / own_name_, to_bytes(views));
}

std::optional<SharedFolder::Round> SharedFolder::ask() {
  if (!make(".") || mkdir(folder_of(seen_ + 1).c_str(), 0700) != 0) return std::nullopt;
  read_.clear();
  places_.clear();
  return ++seen_;
}

bool SharedFolder::collect(Round round, std::vector<View>& views) {
  for (size_t place = places_.size(); place < views.size(); ++place) places_[views[place].identity()] = place;
  bool any = false;
  for (const fs::path& folder : {folder_of(round), root_ / "ended"}) {
    for (const fs::path& path : entries_of(folder)) {
      if (path.extension() != ".views" || !read_.insert(path).second) continue;
      any = true;
      const auto bytes = support::read_file(path);
      for (View& view : views_from(bytes ? *bytes : "")) {
        const auto [place, is_new] = places_.try_emplace(view.identity(), views.size());
        if (is_new) views.emplace_back();
        if (is_new || view.has_ended()) views[place->second] = std::move(view);
      }
    }
  }
  return any;
}

void SharedFolder::close(Round round, std::string_view outcome) {
  constexpr Round kRoundsKept = 32;
  const fs::path closed = folder_of(round) / "closed";
  (void)support::write_file(closed, outcome);
  std::error_code ignored;
  for (const fs::path& path : entries_of(folder_of(round))) {
    if (path != closed) fs::remove(path, ignored);
  }
  for (const Round old : rounds()) {
    if (old + kRoundsKept < round) fs::remove_all(folder_of(old), ignored);
  }
  // Both times are the file server's.
  const auto now = fs::last_write_time(closed, ignored);
  for (const char* kind : {"ended", "verdicts"}) {
    for (const fs::path& path : ignored ? std::vector<fs::path>() : entries_of(root_ / kind)) {
      if (std::error_code error; fs::last_write_time(path, error) + std::chrono::hours(24) < now && !error)
        fs::remove_all(path, error);
    }
  }
}

void SharedFolder::remove() const {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::optional<std::string> SharedFolder::outcome(Round round) const {
  auto text = support::read_file(folder_of(round) / "closed");
  return text ? std::optional(std::move(*text)) : std::nullopt;
}

// If the folder cannot be written, it is better said twice than not at all.
bool SharedFolder::claim(const std::string& key) const {
  return !make("verdicts") || mkdir((root_ / "verdicts" / key).c_str(), 0700) == 0 || errno != EEXIST;
}

void SharedFolder::settle_claim(const std::string& key, std::string_view text) const {
  (void)support::write_file(root_ / "verdicts" / key / "incident", text);
}

std::string SharedFolder::claimed(const std::string& key) const {
  const auto text = support::read_file(root_ / "verdicts" / key / "incident");
  return text ? *text : "";
}

}  // namespace rollcage::diagnose::job
