#include "cli/flags.h"

namespace onnxtune::cli {

Command quantize_command() {
  return {"quantize", "Convert a model to one format, or by a plan, with no search",
          "onnxtune quantize model.onnx --to int8 --data samples.npz -o model_int8.onnx",
          [](Flags& flags, Console& console) {
            const auto options = std::make_shared<QuantizeOptions>();
            flags.model(options->model);
            flags.conversion(*options);
            flags.output(options->output, "FILE", "NAME_FORMAT.onnx beside the model by default");
            flags.overwrite(options->overwrite);
            flags.target(options->target);
            flags.keep_float(options->keep_float);
            flags.interface(options->interface);
            flags.external_data(options->external_data);
            flags.random_data(options->data);
            flags.data(options->data);
            flags.common(options->common);
            flags.console(console);
            return [options, &console] {
              console.attach(options->common);
              return quantize(*options);
            };
          }};
}

}  // namespace onnxtune::cli
