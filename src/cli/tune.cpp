#include "cli/flags.h"

namespace onnxtune::cli {

Command tune_command() {
  return {"tune", "Search for the smallest and the fastest model within a budget",
          "onnxtune tune model.onnx --data images --preprocess imagenet -o out",
          [](Flags& flags, Console& console) {
            const auto options = std::make_shared<TuneOptions>();
            flags.model(options->model);
            flags.output(options->output, "DIR", "The folder for the models, plans and run.json");
            flags.search(*options);
            flags.keep_float(options->keep_float);
            flags.interface(options->interface, options->external_data);
            flags.budget(options->budget);
            flags.data(options->data);
            flags.run(options->run);
            flags.console(console);
            return [options, &console] {
              console.attach(options->run);
              return tune(*options);
            };
          }};
}

}  // namespace onnxtune::cli
