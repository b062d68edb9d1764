#pragma once

#include "findings/rule.hpp"

namespace rollcage::findings {

inline constexpr Rule kRankMissing{
    "rank-missing", Severity::warning, "ranks are stuck in an NCCL call that another has not made",
    "start from where the missing rank is; the ranks that wait are not at fault",
    "Each rank's NCCL calls are counted. The finding follows the waits, through any number of communicators, "
    "to the "
    "ranks that wait for nobody, and says where those are or how they ended. It is a warning after "
    "--hang-after "
    "seconds, since a slow rank may yet come. It is an error once the missing rank has ended, or a waiting "
    "one has "
    "failed, as it does at NCCL's time-out. Ranks that wait for each other in different calls are reported "
    "too. On "
    "several hosts, give every supervisor the same --out folder."};

inline constexpr Rule kCollectiveMismatch{
    "collective-mismatch", Severity::error,
    "the ranks made different NCCL calls at the same place in their order",
    "look for a branch or a shape that depends on the rank or on its data",
    "Every member of a communicator must make the same collectives in the same order, with the same count, "
    "type, "
    "reduction and root, and each send must match its receive. NCCL does not check, and then hangs or gives "
    "wrong "
    "data. The finding shows the first calls that differ, with their lines; the culprit is the one that "
    "differs from a "
    "majority. The ranks of one host are compared as they run, and those of different hosts once the job is "
    "stuck or "
    "fails, and by `rollcage status FOLDER`."};

inline constexpr const Rule* kRankRules[] = {&kRankMissing, &kCollectiveMismatch};

}  // namespace rollcage::findings
