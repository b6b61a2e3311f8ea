#include "cli/flags.h"

namespace onnxtune::cli {

Command report_command() {
  return {"report", "Draw finished runs again, or summarise a folder of them",
          "onnxtune report runs --objectives error,size -o summary",
          [](Flags& flags, Console& console) {
            const auto options = std::make_shared<ReportOptions>();
            flags.arguments(
                "PATH", "A run's folder or run.json, a result file of SeQTO, or a folder of those",
                options->paths);
            flags.output(options->output, "DIR",
                         "The folder for the pages; by default, where the runs are");
            flags.overwrite(options->overwrite);
            flags.objectives(options->objectives);
            flags.console(console);
            return [options, &console] {
              console.attach(options->common);
              return report(*options);
            };
          }};
}

}  // namespace onnxtune::cli
