#include "cli/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/error.h"
#include "cli/console.h"

namespace onnxtune::cli {
namespace {

/// Over ssh no signal says that the client is gone, and a run may be long or stuck.
void end_when_unheard(int output) {
  std::thread([output] {
    pollfd watched{output, 0};
    while (poll(&watched, 1, -1) < 0) {
    }
    // A worker that is not stuck ends by itself, and cleans up.
    std::this_thread::sleep_for(std::chrono::seconds(2));
    _exit(kDone);
  }).detach();
}

}  // namespace

Result serve_standard_streams(ServeOptions& options) {
  if (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0) {
    throw input_error(
        "a worker cannot speak through a terminal; start it with --engine "
        "'exec:onnxtune worker', and give ssh or adb shell -T");
  }
  // Only the client speaks to the user. It keeps the worker's stderr to explain a failure.
  options.common.on_warning = nullptr;
  options.common.on_progress = nullptr;
  // What a library prints must not get into the conversation.
  options.output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  end_when_unheard(options.output);
  serve(options);
  return {};
}

}  // namespace onnxtune::cli
