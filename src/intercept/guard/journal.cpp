#include "intercept/guard/journal.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "findings/json.hpp"
#include "findings/text.hpp"
#include "support/guest.hpp"
#include "support/supervisor_link.hpp"

namespace rollcage::intercept {
namespace {

class Journal {
 public:
  // Returns the finding's text, which for a repeat is that of the first.
  std::string enter(const std::string& key, const findings::Finding& finding, const std::string& folder,
                    uint64_t delegated = 0) {
    const std::lock_guard lock(mutex_);
    forget_parent();
    auto known = index_.find(key);
    // Past the limit, each rule has one entry for all of its further sites.
    if (known == index_.end() && index_.size() >= kMostKeys) known = index_.find(finding.rule);
    if (known == index_.end())
      known = index_.emplace(index_.size() >= kMostKeys ? finding.rule : key, place(finding, folder)).first;
    Entry& entry = entries_[known->second];
    if (++entry.count == 1) entry.delegated = delegated;
    return entry.text;
  }

  std::string json() {
    complete_delegated();
    const std::lock_guard lock(mutex_);
    forget_parent();
    findings::Json all = findings::Json::array();
    for (const Entry& entry : entries_) {
      all.push_back({{"rule", entry.rule},
                     {"severity", name(entry.severity)},
                     {"message", entry.message},
                     {"file", entry.at.file},
                     {"line", entry.at.line},
                     {"incident", entry.folder},
                     {"count", entry.count},
                     {"text", entry.text}});
    }
    return findings::dump(all);
  }

  void complete_delegated() {
    constexpr int kPatienceMilliseconds = 60'000;
    std::unique_lock lock(mutex_);
    forget_parent();
    for (size_t index = 0; index < entries_.size(); ++index) {
      const uint64_t key = std::exchange(entries_[index].delegated, 0);
      if (key == 0) continue;
      lock.unlock();
      const auto answer = support::await_packet(
          support::send_request(support::Request::outcome, std::to_string(key)), kPatienceMilliseconds);
      lock.lock();
      if (!answer) continue;
      entries_[index].folder = answer->substr(0, answer->find('\0'));
      entries_[index].text = answer->substr(answer->find('\0') + 1);
    }
  }

 private:
  static constexpr size_t kMostKeys = 1000;

  struct Entry {
    std::string rule, subject, message, folder, text;
    findings::Severity severity;
    findings::Frame at;
    uint64_t count = 0;
    uint64_t delegated = 0;  // its key, until the supervisor has given its folder and its whole text
  };

  // One line of source has a key for each path that leads to it.
  size_t place(const findings::Finding& finding, const std::string& folder) {
    const findings::Frame* frame = finding.at.headline();
    const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return frame && folder.empty() && entry.rule == finding.rule && entry.subject == finding.subject &&
             describe(entry.at) == describe(*frame);
    });
    if (same != entries_.end()) return same - entries_.begin();
    entries_.push_back({finding.rule, finding.subject, finding.message, folder, to_text(finding, folder),
                        finding.severity, frame ? *frame : findings::Frame{}});
    return entries_.size() - 1;
  }

  void forget_parent() {
    if (std::exchange(owner_, getpid()) == getpid()) return;
    entries_.clear();
    index_.clear();
  }

  support::ForkSafeMutex mutex_;
  pid_t owner_ = 0;
  std::vector<Entry> entries_;
  std::map<std::string, size_t> index_;
};

// Whoever waits for this process then finds its incidents.
[[gnu::destructor]] void await_delegated_at_exit() {
  support::forever<Journal>().complete_delegated();
}

struct JournalAnswer : std::string {};

}  // namespace

std::string enter_in_journal(const std::string& key, const findings::Finding& finding,
                             const std::string& folder) {
  return support::forever<Journal>().enter(key, finding, folder);
}

void enter_delegated(uint64_t key, const findings::Finding& finding) {
  support::forever<Journal>().enter("delegated " + std::to_string(key), finding, "", key);
}

const char* journal_json() {
  return support::PerThread<JournalAnswer>::get().assign(support::forever<Journal>().json()).c_str();
}

}  // namespace rollcage::intercept
