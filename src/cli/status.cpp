#include "status/status.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <filesystem>

#include "cli/commands.hpp"
#include "support/text.hpp"

namespace rollcage::cli {
namespace {

std::optional<int> pid_in(const std::string& subject) {
  int pid = 0;
  const auto [end, error] = std::from_chars(subject.data(), subject.data() + subject.size(), pid);
  return error == std::errc() && *end == '\0' && pid > 0 ? std::optional(pid) : std::nullopt;
}

// It is drawn over the last, and leaves no mode of the terminal's changed, so Ctrl-C needs no handler.
std::string as_frame(const std::string& text, const winsize& size) {
  std::string frame = "\x1b[H";
  int rows_left = size.ws_row - 2;
  for (size_t start = 0; start < text.size();) {
    const size_t end = text.find('\n', start);
    rows_left -= static_cast<int>(std::max<size_t>(1, (end - start + size.ws_col - 1) / size.ws_col));
    if (rows_left < 0) return frame + "(more below)\x1b[K\n\x1b[J";
    frame += text.substr(start, end - start) +
             (end > start && (end - start) % size.ws_col == 0 ? "\n" : "\x1b[K\n");
    start = end + 1;
  }
  return frame + "\x1b[J";
}

}  // namespace

int show_status(const StatusRequest& request) {
  const std::string& subject = request.subject;
  const auto pid = pid_in(subject);
  if (std::error_code ignored; !pid && std::filesystem::is_regular_file(subject, ignored))
    return unusable({subject + " is a file; name a process of the job, or its --out folder"});
  for (bool is_first = true;; is_first = false, sleep(1)) {
    const status::Status now = pid               ? status::of_process(*pid)
                               : subject.empty() ? status::of_host()
                                                 : status::of_folder(subject);
    if (now.launches.empty() && now.silent.empty() && !subject.empty()) {
      if (!is_first) return support::notice("the job has ended"), 0;
      return unusable({pid ? "process " + subject + " is not part of a job of yours under Rollcage"
                           : "no running job of yours has " + subject + " as its --out folder"});
    }
    std::string text = request.json ? to_json(now) : to_text(now);
    if (winsize size{}; request.watch && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
      text = (is_first ? "\x1b[2J" : "") + as_frame(text, size);
    } else if (!is_first) {
      text.insert(0, "\n");
    }
    if (const auto written = support::write_all(STDOUT_FILENO, text); !written)
      return errno == EPIPE ? 0 : unusable(written.error());
    if (!request.watch) return 0;
  }
}

}  // namespace rollcage::cli
