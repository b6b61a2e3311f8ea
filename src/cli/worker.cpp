#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <thread>

#include "base/error.h"
#include "cli/flags.h"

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

Command worker_command() {
  return {"worker", "Serve this machine's engine over stdin and stdout",
          "onnxtune run model.onnx --engine 'exec:ssh board onnxtune worker'",
          [](Flags& flags, Console&) {
            const auto options = std::make_shared<ServeOptions>();
            flags.engine(options->common);
            return [options] {
              if (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0) {
                throw input_error(
                    "a worker cannot speak through a terminal; start it with --engine "
                    "'exec:onnxtune worker', and give ssh or adb shell -T");
              }
              // What a library prints must not get into the conversation.
              options->output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
              dup2(STDERR_FILENO, STDOUT_FILENO);
              end_when_unheard(options->output);
              serve(*options);
              return Result{};
            };
          }};
}

}  // namespace onnxtune::cli
