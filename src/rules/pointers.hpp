#pragma once

#include "rules/check.hpp"

// The pointers that a call is given for its results, and to structures, arrays and names.
namespace rollcage::rules {

Finding unreadable_argument(std::string_view call, std::string_view parameter, uint64_t address,
                            uint64_t size);

// These return whether the call may go on. A null pointer is the driver's to reject.
bool check_pointers(Check& check);
bool check_writable(Check& check, const void* pointer, uint64_t size, const char* parameter);
bool check_callable(Check& check, const void* function, const char* parameter);
bool check_handles(Check& check, Kind kind, const void* array, uint64_t count, const char* parameter);

// Whether a structure or array may be read, which a null one may not.
bool check_readable(Check& check, const void* pointer, uint64_t size, const char* parameter);

// Whether the driver can call a function of the program's.
bool is_code(uint64_t address);

}  // namespace rollcage::rules
