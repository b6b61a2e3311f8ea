#include <unistd.h>
#include <atomic>
#include <csignal>

#include "base/files.h"
#include "cli/flags.h"

namespace onnxtune::cli {
namespace {

std::atomic<bool> interrupted = false;

/// The first signal asks for the best result so far. A second one ends the program at once, and
/// the journal survives that too.
void catch_interrupts() {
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
          "\nStopping with the best result so far; press Ctrl-C again to quit now.\n";
      if (isatty(STDERR_FILENO) != 0)
        std::ignore = write(STDERR_FILENO, kNote.data(), kNote.size());
    } else if (first != 0 && milliseconds - first > 100) {
      std::signal(number, SIG_DFL);
      std::raise(number);
    }
  };
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

}  // namespace

Command tune_command() {
  return {"tune", "Search for the smallest and the fastest model within a budget",
          "onnxtune tune model.onnx --data images --preprocess imagenet -o out",
          [](Flags& flags, Console& console) {
            const auto options = std::make_shared<TuneOptions>();
            const auto models = std::make_shared<std::vector<fs::path>>();
            flags.arguments(
                "MODEL", "ONNX files, a folder of them, hf://OWNER/REPO/PATH or zoo:NAME", *models);
            flags.output(options->output, "DIR",
                         "The folder for the models, plans, report and journal");
            flags.search(*options);
            flags.keep_float(options->keep_float);
            flags.interface(options->interface);
            flags.external_data(options->external_data);
            flags.budget(options->budget);
            flags.data(options->data);
            flags.run(options->run);
            flags.console(console);
            return [options, models, &console] {
              console.attach(options->run);
              catch_interrupts();
              options->should_stop = [] { return interrupted.load(); };
              if (models->size() != 1 || is_folder(models->front()))
                return tune_all(*models, *options);
              options->model = models->front();
              return tune(*options);
            };
          }};
}

}  // namespace onnxtune::cli
