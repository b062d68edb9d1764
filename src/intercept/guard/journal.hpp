#pragma once

#include <string>

#include "findings/finding.hpp"

// The findings of this process, for the Python in it: its exceptions, and the package's findings().
namespace rollcage::intercept {

// Every finding comes here, repeats too. `key` is equal for repeats. `folder` is its incident, if it has one.
// Returns its text, which for a repeat is that of the first.
std::string enter_in_journal(const std::string& key, const findings::Finding& finding,
                             const std::string& folder = {});

// For one that the supervisor was given under `key`. It is asked for the rest when the journal is read.
void enter_delegated(uint64_t key, const findings::Finding& finding);

// A JSON array, oldest first, which is valid until the thread's next call of this.
const char* journal_json();

}  // namespace rollcage::intercept
