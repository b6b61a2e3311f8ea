#include "cli/flags.h"
#include "target/target.h"

namespace onnxtune::cli {

Command compat_command() {
  return {"compat", "Say what a target device can run, and why not the rest",
          "onnxtune compat model.onnx --target my-npu.json -o out",
          [](Flags& flags, Console& console) {
            const auto options = std::make_shared<CompatOptions>();
            flags.model(options->model);
            flags.value("--target", "NAME",
                        text("A target file, or one of {}; {} by default", join(shipped_targets()),
                             options->target),
                        [=](const auto& word) { options->target = word; });
            flags.output(options->output, "DIR", "The folder for a page and an annotated model");
            flags.overwrite(options->overwrite);
            flags.interface(options->interface);
            flags.console(console);
            return [options, &console] {
              console.attach(options->run);
              return compat(*options);
            };
          }};
}

}  // namespace onnxtune::cli
