#pragma once

#include <string>

namespace rollcage::clients::python {

// Call on the thread whose call is about to fail. If that failure becomes a Python exception, of whichever
// client and on whichever thread, the exception gets `text` as a note. python/guest/notes.py decides which
// exception that is. `rule` is the id of the finding's.
void note_on_coming_exception(const std::string& text, std::string_view rule);

struct ShortageWatcher {
  bool (*is_waiting)();
  // Is given what python/guest/out_of_memory.py says of the frameworks' caches, and returns the note.
  std::string (*on_raise)(std::string_view caches);
};
// Tells the watcher, which must last, when running out of memory reaches the user's own code as an exception.
void watch_for_shortage(const ShortageWatcher& watcher);

}  // namespace rollcage::clients::python
