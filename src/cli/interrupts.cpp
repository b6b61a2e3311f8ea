#include "cli/interrupts.h"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <thread>
#include <tuple>

#include "base/temporary.h"

namespace onnxtune::cli {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<int> fatal_signal = 0;
sem_t quit_request;

/// A handler may not remove folders, so it wakes a thread that does.
void request_quit(int number) {
  fatal_signal = number;
  sem_post(&quit_request);
}

void quit_on_request() {
  while (sem_wait(&quit_request) != 0) {
  }
  remove_temporary_files();
  std::signal(fatal_signal, SIG_DFL);
  std::raise(fatal_signal);
}

}  // namespace

void tidy_up_on_signals() {
  sem_init(&quit_request, 0, 0);
  std::thread(quit_on_request).detach();
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = request_quit;
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU}) {
    struct sigaction before{};
    sigaction(number, nullptr, &before);
    if (before.sa_handler == SIG_DFL) sigaction(number, &action, nullptr);  // Not under nohup.
  }
}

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
      request_quit(number);
    }
  };
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  return [] { return interrupted.load(); };
}

}  // namespace onnxtune::cli
