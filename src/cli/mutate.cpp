#include "cli/flags.h"
#include "cli/interrupts.h"
#include "cli/words.h"

namespace onnxtune::cli {

Command mutate_command() {
  return {
      "mutate", "Write variants with one fault each, and see whether the data would notice",
      "onnxtune mutate model.onnx --count 30 --data samples.npz -o mutants",
      [](Flags& flags, Console& console) {
        const auto options = std::make_shared<MutateOptions>();
        flags.model(options->model);
        flags.output(options->output, "DIR", "The folder for the mutants and their manifest");
        flags.overwrite(options->overwrite);
        flags.value("--count", "N",
                    text("How many to write at most; {} by default", options->count),
                    [=](const auto& word) { options->count = number<size_t>(word); });
        flags.repeated(
            "--kinds", "LIST",
            "Of activation, arithmetic, comparison, pooling, transpose-before, transpose-after, "
            "step-before, step-after, attribute, threshold, narrow and weights; all by default",
            [=](const auto& list) { append_names(options->kinds, list); });
        flags.repeated("--at", "GLOB", "Only at the nodes of this name; may be repeated",
                       [=](const auto& word) { options->at.push_back(word); });
        flags.interface(options->interface);
        flags.budget(options->budget);
        flags.labelled_samples(options->data);
        flags.images(options->data.images);
        flags.common(options->common, &options->engines);
        flags.console(console);
        return [options, &console] {
          console.attach(options->common);
          options->common.should_stop = catch_interrupts();
          return mutate(*options);
        };
      }};
}

}  // namespace onnxtune::cli
