#pragma once

#include "diagnose/job/job.hpp"

// The words that verdicts and `rollcage status` share.
namespace rollcage::diagnose::job {

// "rank 3", "ranks 0-2, 4-15". One that is not known is -1.
std::string describe_ranks(std::vector<int> ranks);
std::vector<int> ranks_of(std::span<const Member* const> members);

// "ncclAllReduce(1,024 x float32, sum)".
std::string describe(const Call& call);
// "collective 12 of a communicator of 8", "transfer 3 from rank 0 to rank 1".
std::string describe(const Exchange& exchange, uint64_t number);

// Differs between runs, though the communicator's id may not. It can be part of a file's name.
std::string key_of(const Exchange& exchange);
// Equal for the sites of one line.
std::string line_key(const Site& site);

// The members against the calls around that number. `marked` says which of them are at fault there.
findings::RankChart chart_of(const Exchange& exchange, uint64_t number,
                             const std::set<const Member*>& marked);

}  // namespace rollcage::diagnose::job
