#include "cli/flags.h"
#include "cli/interrupts.h"

namespace onnxtune::cli {

Command tune_command() {
  return {"tune", "Search for the smallest and the fastest model within a budget",
          "onnxtune tune model.onnx --data images --preprocess imagenet -o out",
          [](Flags& flags, Console& console) {
            const auto options = std::make_shared<TuneOptions>();
            const auto models = std::make_shared<std::vector<std::filesystem::path>>();
            flags.arguments(
                "MODEL", "ONNX files, a folder of them, hf://OWNER/REPO/PATH or zoo:NAME", *models);
            flags.output(options->output, "DIR",
                         "The folder for the models, plans, report and journal");
            flags.search(*options);
            flags.target(options->target);
            flags.keep_float(options->keep_float);
            flags.interface(options->interface);
            flags.external_data(options->external_data);
            flags.budget(options->budget);
            flags.data(options->data);
            flags.common(options->common);
            const auto alone = std::make_shared<bool>();
            flags.no_mpi(*alone);
            flags.console(console);
            return [options, models, alone, &console] {
              options->mpi = !*alone;
              console.attach(options->common);
              options->common.should_stop = catch_interrupts();
              std::error_code ignored;
              if (models->size() != 1 || std::filesystem::is_directory(models->front(), ignored))
                return tune_all(*models, *options);
              options->model = models->front();
              return tune(*options);
            };
          }};
}

}  // namespace onnxtune::cli
