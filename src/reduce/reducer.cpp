#include "reduce/reducer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "inspect/inspect.hpp"
#include "reduce/thresholds.hpp"
#include "support/text.hpp"

namespace rollcage::reduce {
namespace {

using Kind = Failure::Kind;

constexpr int kFirstRuns = 4;
constexpr int kRunsForRate = 40;
constexpr int kFinalRuns = 12;
constexpr double kSampleSeconds = 20;

// Enough that a candidate which still fails is missed about one time in twenty.
int attempts_for(int failed, int runs) {
  constexpr double kMostAttempts = 40;
  if (failed == runs) return 1;
  const double rate = std::max<double>(failed, 0.5) / runs;
  return static_cast<int>(std::clamp(std::ceil(std::log(0.05) / std::log(1 - rate)), 2.0, kMostAttempts));
}

Failure at_any_site(Failure failure) {
  failure.site.clear();
  return failure;
}

bool differs_only_in_site(const Failure& failure, const Failure& seen) {
  return !failure.matches(seen) && at_any_site(failure).matches(seen);
}

// Where a stray read ends depends on what lies beside it in the heap. Whether some other layout of the heap
// has the specimen end in `failure`, at its very site.
bool shows_in_another_layout(const Request& request, const Specimen& specimen, const Failure& failure,
                             Trial trial) {
  for (trial.layout = 1; trial.layout <= request.other_layouts; ++trial.layout) {
    if (failure.matches(request.oracle(specimen, trial))) return true;
  }
  return false;
}

// The site of an overrun is always luck, and following_overrun sees to that.
bool site_is_luck(const Request& request, const Failure& failure, const Trial& trial) {
  return request.other_layouts > 0 && !failure.site.empty() && !without_huge_values(request.specimen) &&
         !shows_in_another_layout(request, request.specimen, failure, trial);
}

std::optional<Failure> commonest_wanted(const Request& request, const Sample& sample) {
  for (const Sample::Share& share : sample.shares) {
    if (share.failure.kind == Kind::none || share.failure.kind == Kind::not_run ||
        !request.wanted(share.failure))
      continue;
    // A site that moves from run to run, as a stack overflow's does, cannot tell failures apart.
    const Failure anywhere = at_any_site(share.failure);
    return request.any_site || sample.count(anywhere) > share.runs ? anywhere : share.failure;
  }
  return std::nullopt;
}

// Finds out how the specimen fails, and how often.
support::Result<Criterion> calibrate(const Request& request, Trial trial) {
  Sample sample;
  const auto run = [&](int most, double budget) {
    take_sample(sample, request.oracle, request.specimen, trial, request.jobs, most, budget);
    return commonest_wanted(request, sample);
  };
  std::optional<Failure> failure = run(kFirstRuns, 1);
  if (sample.runs > 0 && sample.shares[0].failure.kind == Kind::not_run)
    return support::Error{sample.shares[0].failure.cause};
  if (!failure || sample.count(*failure) < sample.runs) failure = run(kRunsForRate, kSampleSeconds);
  if (failure && site_is_luck(request, *failure, trial)) failure->site.clear();
  if (trial.cancelled()) return support::Error{"interrupted before anything was reduced"};
  if (!failure) {
    return support::Error{
        fmt::format("there is nothing to reduce: the failure did not show in {} runs, where the input {}",
                    sample.runs, sample.shares[0].failure.describe())};
  }
  // Watching for a crash disturbs debuggers and sanitizers, so a command that has none is left alone.
  if (trial.locate && failure->kind == Kind::rejected && failure->site.empty()) {
    trial.locate = false;
    return calibrate(request, trial);
  }
  trial.locate = !failure->site.empty();
  request.began(*failure, sample.count(*failure), sample.runs);
  if (failure->kind == Kind::timed_out) {
    // With time to spare if there is any, so that the result is slow on an idle machine too.
    Trial longer = trial;
    longer.seconds *= 1.5;
    if (failure->matches(request.oracle(request.specimen, longer))) trial = longer;
  } else {
    trial.seconds = std::min(trial.seconds, 2 + 10 * sample.longest);
  }
  return Criterion{*failure, trial, attempts_for(sample.count(*failure), sample.runs)};
}

// Of the command itself, or of a program that it ran.
bool is_crash(const Failure& failure) {
  return failure.kind == Kind::crashed || !failure.site.empty();
}

// Whether the crash, wherever it is, goes away once the specimen's huge names and strings are short.
bool is_overrun(const Oracle& oracle, const Specimen& specimen, const Criterion& criterion,
                const Trial& trial) {
  const std::optional<Specimen> cured = without_huge_values(specimen);
  for (int attempt = 0; cured && attempt < criterion.attempts; ++attempt) {
    const Failure failure = oracle(*cured, trial);
    if (failure.kind == Kind::not_run || is_crash(failure)) return false;
  }
  return cured.has_value();
}

// An overrun crashes wherever the damage is next touched, by a fault or in the allocator's own checks, and
// that changes as the input shrinks. So another crash counts as the same failure if it has the original's
// cure.
Oracle following_overrun(const Request& request, const Criterion& criterion, bool any_signal) {
  return [&oracle = request.oracle, criterion, any_signal](const Specimen& specimen, const Trial& trial) {
    Failure seen = oracle(specimen, trial);
    Failure same = criterion.failure;
    same.disguised = seen.cause != same.cause;
    if (!is_crash(seen) || same.matches(seen) || (same.disguised && !any_signal)) return seen;
    return is_overrun(oracle, specimen, criterion, trial) ? same : seen;
  };
}

// One unlucky layout of the heap must not keep a candidate out.
Oracle trying_other_layouts(const Request& request, const Failure& failure) {
  return [&request, failure](const Specimen& specimen, const Trial& trial) {
    const Failure seen = request.oracle(specimen, trial);
    const bool unlucky =
        differs_only_in_site(failure, seen) && shows_in_another_layout(request, specimen, failure, trial);
    return unlucky ? failure : seen;
  };
}

Plan leaving_out(const Specimen& specimen, bool options) {
  std::vector<size_t> places;
  for (size_t place = 0; place < specimen.size(); ++place) {
    const Part& part = specimen[place];
    if (part.present && part.optional && (part.language == Language::option) == options)
      places.push_back(place);
  }
  return {places.size(), [&specimen, places](size_t begin, size_t end) {
            Specimen candidate = specimen;
            for (size_t index = begin; index < end; ++index) candidate[places[index]] = {.present = false};
            return candidate;
          }};
}

Plan editing(const Specimen& specimen, size_t place, const Pass& pass) {
  const auto changes = std::make_shared<Changes>(pass.list(specimen[place].text));
  return {changes->size(), [&specimen, place, &pass, changes](size_t begin, size_t end) {
            Change edits;
            for (const Change& change : std::span(*changes).subspan(begin, end - begin))
              edits.insert(edits.end(), change.begin(), change.end());
            // Of edits that start together, an insertion comes first and then the widest.
            std::ranges::stable_sort(edits, {}, [](const formats::Edit& edit) { return -edit.place.size(); });
            Specimen candidate = specimen;
            std::string& text = candidate[place].text;
            text = formats::apply_edits(specimen[place].text, std::move(edits));
            if (pass.mend) text = pass.mend(std::move(text));
            return candidate;
          }};
}

// Runs every pass until none helps. Returns whether any did.
bool remove_structure(Search& search) {
  bool improved = false;
  for (bool again = true; again && !search.stopped(); improved |= again) {
    search.activity = "modules";
    again = search.sweep([](const Specimen& specimen) { return leaving_out(specimen, false); });
    for (size_t place = 0; place < search.best().size(); ++place) {
      if (!search.best()[place].present) continue;
      for (const Pass& pass : passes_for(search.best()[place].language)) {
        search.activity = pass.name;
        again |= search.sweep([&](const Specimen& specimen) { return editing(specimen, place, pass); });
      }
    }
    search.activity = "options";
    again |= search.sweep([](const Specimen& specimen) { return leaving_out(specimen, true); });
  }
  return improved;
}

// All that is left is needed, since each piece has been tried without.
void describe_remains(const Specimen& specimen, std::vector<std::string>& phrases) {
  constexpr size_t kMostOperations = 8;
  std::vector<std::string> operations;
  std::vector<std::string> options;
  std::vector<inspect::Unit> units;
  for (const Part& part : specimen) {
    if (!part.present) continue;
    if (part.language == Language::option) options.push_back(support::abbreviated(part.text, 60));
    if (part.language == Language::binary)
      phrases.push_back(
          fmt::format("a binary input of {}, which is kept whole", support::describe_size(part.text.size())));
    if (part.language != Language::ptx && part.language != Language::ir) continue;
    units.push_back({"the input", part.text});
    for (const std::string& operation :
         (part.language == Language::ptx ? ptx_operations : ir_operations)(part.text)) {
      const std::string shown = support::abbreviated(operation, 60);
      if (operations.size() <= kMostOperations && std::ranges::count(operations, shown) == 0)
        operations.push_back(shown);
    }
  }
  if (!operations.empty() && operations.size() <= kMostOperations)
    phrases.push_back((operations.size() == 1 ? "the instruction " : "the instructions ") +
                      support::join(operations, ", "));
  if (!options.empty())
    phrases.push_back((options.size() == 1 ? "the option " : "the options ") + support::join(options, " "));
  for (const inspect::Concern& concern : inspect::inspect(units, {}).concerns) {
    if (concern.kind != inspect::Concern::Kind::rejection)
      phrases.push_back(
          fmt::format("perhaps a known fault: {} [{}]", concern.finding.message, concern.finding.rule));
  }
  if (phrases.empty())
    phrases.push_back("all that is left (" + extent_of(specimen).text() + "), and on no length or option");
}

Reduction search_with(const Request& request, Criterion criterion, bool any_signal) {
  const bool overrun =
      is_crash(criterion.failure) && is_overrun(request.oracle, request.specimen, criterion, criterion.trial);
  const Oracle oracle = overrun ? following_overrun(request, criterion, any_signal)
                                : trying_other_layouts(request, criterion.failure);
  Search search(request.specimen, oracle, request.jobs, request.observer);
  Reduction result{.failure = criterion.failure};
  for (bool again = true; again;) {
    search.set_criterion(criterion);
    remove_structure(search);
    do result.depends_on = find_thresholds(search);
    while (remove_structure(search));

    Sample sample;
    Trial trial = criterion.trial;
    if (criterion.failure.kind == Kind::timed_out) trial.seconds = request.trial.seconds;
    take_sample(sample, oracle, search.best(), trial, request.jobs, kFinalRuns * criterion.attempts, 2);
    const int failed = sample.count(criterion.failure);
    result.checks = sample.runs;
    result.checks_failed = failed;
    // The allocator notices an overrun by luck, which hardly any smaller input shares. A fault shows it as
    // well.
    const bool signal_matters = criterion.failure.site != kDamagedHeap;
    for (const Sample::Share& share : sample.shares)
      result.checks_failed -= signal_matters && share.failure.disguised ? share.runs : 0;
    // The original's signal was lost on the way, and no length brought it back.
    if (!search.stopped() && failed > 0 && result.checks_failed == 0)
      return search_with(request, criterion, false);
    // The first few runs can make a flaky failure look steady, and then good candidates were turned down.
    again = !search.stopped() && criterion.attempts == 1 && failed < sample.runs;
    criterion.attempts = attempts_for(failed, sample.runs);
  }
  result.failure.site.clear();  // it was the original's, and may have moved
  result.specimen = search.best();
  result.runs = search.runs();
  if (search.stopped()) {
    result.unfinished = search.breakdown().empty() ? "interrupted" : search.breakdown();
  } else {
    describe_remains(result.specimen, result.depends_on);
  }
  return result;
}

}  // namespace

support::Result<Reduction> reduce(const Request& request) {
  const auto criterion = calibrate(request, request.trial);
  if (!criterion) return criterion.error();
  return search_with(request, *criterion, true);
}

}  // namespace rollcage::reduce
