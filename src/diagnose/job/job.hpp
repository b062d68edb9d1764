#pragma once

#include <set>
#include <span>

#include "diagnose/job/view.hpp"

namespace rollcage::diagnose::job {

struct Member {
  uint64_t count() const { return channel ? channel->count : 0; }
  const Call* call(uint64_t number) const { return channel ? view->call_at(*channel, number) : nullptr; }

  const View* view = nullptr;        // null if nothing has been heard of it
  const Channel* channel = nullptr;  // null if it has made no call there
  int rank = -1;                     // in the job; -1 if that is not known
};

// Calls that its members must all make, in one order.
struct Exchange {
  bool is_transfer() const { return from >= 0; }

  uint64_t communicator;
  int from = -1;
  int to = -1;
  std::vector<Member> members;  // of a transfer, the sender and then the receiver
};

// The processes that communicators join together. The views must outlast it.
struct Job {
  // Whether every member of every communicator has been heard of.
  bool is_complete() const;

  std::set<uint64_t> communicators;
  std::vector<const View*> views;
  std::vector<Exchange> exchanges;  // the largest first
};

// Only a communicator's id joins two processes, so two jobs are never mixed. A process that has yet to join
// one is known by its launcher's rank and job.
std::vector<Job> find_jobs(std::span<const View> views);

}  // namespace rollcage::diagnose::job
