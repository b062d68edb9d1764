#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "diagnose/job/view.hpp"

namespace rollcage::diagnose::job {

// How supervisors on different hosts talk: through `.ranks` in the folder of incidents. No clocks are
// compared.
//
//   round-N/        a question. Whoever has made the folder reads the answers, and closes it
//   round-N/*.views an answer, from each supervisor that has seen the question
//   round-N/closed  the outcome
//   ended/*.views   the last views of processes that have failed, whose supervisors may be gone
//   verdicts/KEY/   made by the one supervisor that reports that verdict
//
// A file is renamed into place, and a folder is made by one caller alone. Every failure is taken for silence.
class SharedFolder {
 public:
  using Round = uint64_t;

  // The rounds that are there already are not for us.
  SharedFolder(const std::string& out, std::string own_name);

  std::vector<Round> new_questions();
  void answer(Round round, const std::vector<View>& views) const;
  void leave_last_words(const std::vector<View>& views) const;

  // Nothing if another has been faster, or the folder cannot be written.
  std::optional<Round> ask();
  // Adds those that have come since the last call, and says whether there were any. A process has one view.
  bool collect(Round round, std::vector<View>& views);
  void close(Round round, std::string_view outcome);
  std::optional<std::string> outcome(Round round) const;
  // For one who has made it, and met nobody there.
  void remove() const;

  // True for the first to ask, who then says what it has reported.
  bool claim(const std::string& key) const;
  void settle_claim(const std::string& key, std::string_view text) const;
  std::string claimed(const std::string& key) const;

 private:
  std::filesystem::path folder_of(Round round) const { return root_ / ("round-" + std::to_string(round)); }
  bool make(const char* folder) const;
  std::set<Round> rounds() const;

  std::filesystem::path root_;
  std::string own_name_;
  Round seen_ = 0;
  std::set<std::string> read_;  // the files of the round that is being collected
  std::map<std::string, size_t> places_;
};

}  // namespace rollcage::diagnose::job
