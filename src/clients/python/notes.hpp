#pragma once

#include <string>

namespace rollcage::clients::python {

// Call on the thread whose call is about to fail. If that failure becomes a Python exception, of whichever
// client, the exception gets `text` as a note. python/guest/notes.py decides which exception that is.
void note_on_coming_exception(const std::string& text);

}  // namespace rollcage::clients::python
