#include "cli/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

namespace onnxtune::cli {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

std::function<bool()> catch_interrupts() {
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int number) {
    // `timeout` and wrappers send one request twice in a moment: to the process, and to its group.
    static std::atomic<time_t> first = 0;
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    const time_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
    if (!interrupted.exchange(true)) {
      first = milliseconds;
      constexpr std::string_view kNote =
          "\nStopping, and keeping the work so far; press Ctrl-C again to quit now.\n";
      if (isatty(STDERR_FILENO) != 0)
        std::ignore = write(STDERR_FILENO, kNote.data(), kNote.size());
    } else if (first != 0 && milliseconds - first > 100) {
      std::signal(number, SIG_DFL);
      std::raise(number);
    }
  };
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  return [] { return interrupted.load(); };
}

}  // namespace onnxtune::cli
