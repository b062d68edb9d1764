#include <fmt/core.h>

#include <map>

#include "diagnose/job/phrases.hpp"
#include "diagnose/job/verdict.hpp"
#include "findings/catalogue/ranks.hpp"
#include "recorder/collectives.hpp"
#include "support/text.hpp"

namespace rollcage::diagnose::job {
namespace {

// What only moves bytes may be counted as bytes on one side.
bool agree(const Call& one, const Call& other) {
  return one.signature == other.signature &&
         (one.element_bytes <= 1 || other.element_bytes <= 1 || one.type == other.type);
}

std::optional<uint64_t> first_difference(const Exchange& exchange) {
  uint64_t earliest = UINT64_MAX;
  std::map<uint64_t, const Call*> seen;
  for (const Member& member : exchange.members) {
    if (!member.channel) continue;
    auto known = seen.lower_bound(member.channel->first);
    for (uint64_t number = member.channel->first; number < std::min(earliest, member.channel->known_until());
         ++number) {
      const Call* call = member.call(number);
      if (known == seen.end() || known->first != number) known = seen.emplace_hint(known, number, call);
      const Call*& usual = (known++)->second;
      if (!usual || (call && usual->element_bytes == 1 && agree(*usual, *call))) usual = call;
      if (call && !agree(*usual, *call)) earliest = number;
    }
  }
  return earliest == UINT64_MAX ? std::nullopt : std::optional(earliest);
}

// The number before which two members have differed, among calls that one of them no longer has on record.
std::optional<uint64_t> forgotten_difference(const Exchange& exchange) {
  uint64_t start = 0;
  for (const Member& member : exchange.members) {
    if (member.channel && !member.channel->recent.empty()) start = std::max(start, member.channel->first);
  }
  std::set<uint64_t> digests;
  for (const Member& member : exchange.members) {
    if (!member.channel || member.channel->recent.empty() || member.channel->known_until() < start) continue;
    uint64_t digest = member.channel->digest;
    for (uint64_t number = member.channel->first; number < start && member.call(number); ++number)
      digest = recorder::next_digest(digest, member.call(number)->signature);
    digests.insert(digest);
  }
  return digests.size() > 1 ? std::optional(start) : std::nullopt;
}

std::string what_differs(const Call& one, const Call& other, bool is_transfer) {
  if (!is_transfer && one.name != other.name) return "operation";
  if (one.type != other.type) return "type";
  if (one.count != other.count) return one.type.empty() ? "number of ranks" : "count";
  return one.root != other.root ? "root" : "reduction";
}

Verdict verdict_on(const Exchange& exchange, std::string message) {
  const auto present = std::ranges::find_if(exchange.members, &Member::channel);
  Verdict verdict{
      {findings::kCollectiveMismatch, std::move(message)}, "mismatch-" + key_of(exchange), present->view};
  verdict.finding.outcome = "the calls were given to NCCL, which may hang, fail, or go on with wrong data";
  return verdict;
}

Verdict describe_difference(const Exchange& exchange, uint64_t number) {
  constexpr size_t kSidesShown = 6;
  struct Side {
    const Call* call;
    std::vector<const Member*> members;
  };
  std::map<std::string, Side> by_line;
  std::vector<const Member*> late;
  for (const Member& member : exchange.members) {
    if (const Call* call = member.call(number)) {
      by_line.try_emplace(describe(*call) + line_key(call->at), Side{call})
          .first->second.members.push_back(&member);
    } else if (member.view && member.count() <= number) {
      late.push_back(&member);
    }
  }
  std::vector<Side> sides;
  sides.reserve(by_line.size());
  for (auto& [line, side] : by_line) sides.push_back(std::move(side));
  // The odd ones come first.
  std::ranges::sort(sides, {},
                    [](const Side& side) { return std::pair(side.members.size(), side.members[0]->rank); });

  const Call& usual = *sides.back().call;
  std::vector<const Member*> odd;
  std::vector<const Side*> odd_sides;
  size_t agreeing = 0;
  for (const Side& side : sides) {
    if (agree(*side.call, usual)) {
      agreeing += side.members.size();
    } else {
      odd.insert(odd.end(), side.members.begin(), side.members.end());
      odd_sides.push_back(&side);
    }
  }
  const Side& first = odd_sides.empty() ? sides[0] : *odd_sides[0];
  const bool has_majority = !odd.empty() && 2 * agreeing > exchange.members.size();
  const std::string what = what_differs(*first.call, usual, exchange.is_transfer());
  Verdict verdict = verdict_on(
      exchange, has_majority
                    ? fmt::format("{} {} from the others in the {} of {}", describe_ranks(ranks_of(odd)),
                                  odd.size() == 1 ? "differs" : "differ", what, describe(exchange, number))
                    : fmt::format("the ranks differ in the {} of {}", what, describe(exchange, number)));
  findings::Finding& finding = verdict.finding;
  for (const Side& side : std::span(sides).first(std::min(sides.size(), kSidesShown))) {
    finding.details.push_back(
        {&side == sides.data() ? "calls" : "",
         fmt::format("{}: {}", describe_ranks(ranks_of(side.members)), describe(*side.call)), side.call->at});
  }
  if (sides.size() > kSidesShown)
    finding.add("", fmt::format("and {} other forms", sides.size() - kSidesShown));
  if (!late.empty()) finding.add("", describe_ranks(ranks_of(late)) + ": not there yet");
  if (const Call* before = number > 0 ? first.members[0]->call(number - 1) : nullptr)
    finding.details.push_back({"before", "they had agreed on " + describe(*before), before->at});
  verdict.may_grow = !late.empty();
  verdict.about = first.members[0]->view;
  if (has_majority && odd_sides.size() == 1) {
    finding.culprit = {.at = first.call->at};
    if (odd.size() == 1 && odd[0]->rank >= 0) finding.culprit->rank = odd[0]->rank;
  }
  std::set<const Member*> marked(odd.begin(), odd.end());
  if (!has_majority) marked.insert(sides.back().members.begin(), sides.back().members.end());
  finding.chart = chart_of(exchange, number, marked);
  return verdict;
}

}  // namespace

std::optional<Verdict> find_mismatch(const Job& job) {
  for (const Exchange& exchange : job.exchanges) {
    const auto number = first_difference(exchange);
    const auto forgotten = forgotten_difference(exchange);
    if (number && (!forgotten || *number < *forgotten)) return describe_difference(exchange, *number);
    if (!forgotten) continue;
    Verdict verdict =
        number ? describe_difference(exchange, *number)
               : verdict_on(exchange, "the ranks have differed before " + describe(exchange, *forgotten));
    verdict.finding.culprit.reset();
    verdict.finding.add("earlier", "the first call that differs is no longer on record");
    return verdict;
  }
  return std::nullopt;
}

}  // namespace rollcage::diagnose::job
