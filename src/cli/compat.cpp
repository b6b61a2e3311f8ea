#include "cli/flags.h"

namespace onnxtune::cli {

Command compat_command() {
  return {
      "compat", "Say what a target device can run, and why not the rest",
      "onnxtune compat model.onnx --target my-npu.json -o out", [](Flags& flags, Console& console) {
        const auto options = std::make_shared<CompatOptions>();
        flags.model(options->model);
        flags.target(options->target);
        flags.output(options->output, "DIR", "The folder for a page and an annotated model");
        flags.overwrite(options->overwrite);
        flags.interface(options->interface);
        flags.group("Probing");
        flags.toggle("--probe", "Also try the quantized model on --engine, and isolate what fails",
                     options->probe);
        flags.source(options->data.source);
        flags.images(options->data.images);
        flags.engine(options->common);
        flags.console(console);
        return [options, &console] {
          console.attach(options->common);
          return compat(*options);
        };
      }};
}

}  // namespace onnxtune::cli
