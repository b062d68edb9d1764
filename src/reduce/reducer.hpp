#pragma once

#include <string>
#include <vector>

#include "reduce/search.hpp"
#include "support/result.hpp"

namespace rollcage::reduce {

struct Request {
  Specimen specimen;
  Oracle oracle;
  Trial trial;
  int jobs = 1;
  bool any_site = false;  // a crash counts as the same wherever it is
  int other_layouts = 0;  // how many values of Trial::layout the oracle knows, besides 0
  // Which failures may be the one to keep; the commonest of them is. By default, any.
  std::function<bool(const Failure&)> wanted = [](const Failure&) { return true; };
  // Told the failure, and how many of how many runs showed it, before the search begins.
  std::function<void(const Failure&, int failed, int runs)> began = [](const Failure&, int, int) {};
  Search::Observer observer = [](const Search&, bool) {};
};

struct Reduction {
  Specimen specimen;
  Failure failure;
  std::vector<std::string> depends_on;
  size_t runs = 0;
  // Of the result, run afresh.
  int checks = 0;
  int checks_failed = 0;
  // Why the search ended early, with the best that it had; empty if it finished.
  std::string unfinished;
};

// An error if the specimen does not fail to begin with.
support::Result<Reduction> reduce(const Request& request);

}  // namespace rollcage::reduce
