#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "reduce/failure.hpp"
#include "reduce/specimen.hpp"

namespace rollcage::reduce {

using Cancelled = std::function<bool()>;

struct Trial {
  double seconds = 0;  // the time limit
  bool locate = true;  // whether the site of a crash is wanted
  Cancelled cancelled = [] { return false; };
  int layout = 0;  // of the heap; 0 is the usual one
};

// Runs the compiler or the command on a specimen. Many threads call it at once.
using Oracle = std::function<Failure(const Specimen&, const Trial&)>;

// How some runs of one specimen ended.
struct Sample {
  struct Share {
    Failure failure;
    int runs = 0;
  };
  std::vector<Share> shares;  // commonest first
  int runs = 0;
  double longest = 0;  // seconds
  double elapsed = 0;

  int count(const Failure& failure) const;
};

// Adds runs to `sample`, `jobs` at a time, until it has `most` or has taken `budget` seconds. Makes at least
// one unless it is cancelled or full.
void take_sample(Sample& sample, const Oracle& oracle, const Specimen& specimen, const Trial& trial, int jobs,
                 int most, double budget);

// The processors that this process may use.
int usable_cores();

}  // namespace rollcage::reduce
