#include "cli/flags.h"

namespace onnxtune::cli {

Command inspect_command() {
  return {"inspect", "Show a model's inputs, outputs, opset, layers and weight bytes",
          "onnxtune inspect model.onnx", [](Flags& flags, Console& console) {
            const auto options = std::make_shared<InspectOptions>();
            flags.model(options->model);
            flags.console(console);
            return [options, &console] {
              console.attach(options->common);
              return inspect(*options);
            };
          }};
}

}  // namespace onnxtune::cli
