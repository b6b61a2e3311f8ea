#include "report/commands.h"

#include <algorithm>

#include "base/json.h"
#include "engine/secrets.h"

namespace onnxtune {
namespace {

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return c < 128 &&
           (std::isalnum(c) != 0 || std::string_view("%+,-./:=@_").contains(static_cast<char>(c)));
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  // A page or a JSON file could not carry control characters, or bytes that are not UTF-8.
  const bool printable = as_stored(one_line(word)) == word;
  std::string quoted = printable ? "'" : "$'";
  for (const char c : word) {
    if (!printable && !is_plain(c)) {
      quoted += text("\\{:03o}", static_cast<unsigned char>(c));
    } else {
      quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    }
  }
  return quoted + "'";
}

class CommandLine {
 public:
  CommandLine(std::string_view command, const fs::path& model)
      : line_(text("onnxtune {} {}", command,
                   shell_word(model.string().starts_with('-') ? "." / model : model))) {}

  /// Left out if the value is empty.
  void add(std::string_view flag, const std::string& value) {
    if (!value.empty())
      line_ += text(" {}{}{}", flag, value.starts_with('-') ? '=' : ' ', shell_word(value));
  }
  /// One that may hold a password is left for the user to put in $ENGINE.
  void add_engine(const std::string& spec) {
    if (public_spec(spec) == spec) {
      add("--engine", spec);
    } else {
      line_ += R"( --engine "${ENGINE:?}")";
    }
  }
  void add_switch(std::string_view flag, bool given) { line_ += given ? text(" {}", flag) : ""; }
  void add_share(std::string_view flag, std::optional<double> share) {
    if (share) add(flag, text("{:.12g}%", *share * 100));
  }
  template <typename T>
  void add(std::string_view flag, const std::optional<T>& value) {
    if (value) add(flag, std::vector{*value});
  }
  template <typename T>
  void add(std::string_view flag, const std::vector<T>& values) {
    add(flag, listed(values, ","));
  }

  template <typename T>
  static std::string listed(const std::vector<T>& values, std::string_view separator) {
    std::vector<std::string> words;
    for (const T& value : values) {
      if constexpr (std::is_enum_v<T>) {
        words.emplace_back(to_string(value));
      } else {
        words.push_back(text("{}", value));
      }
    }
    return join(words, separator);
  }

  const std::string& line() const { return line_; }

 private:
  std::string line_;
};

constexpr const char* kNoCommand =
    "# A program gave the samples or the score, so no command does this.";

bool has_own_samples(const DataOptions& data) {
  return data.source.read || data.calibration_data.read || data.holdout_data.read;
}

/// What `quantize` must be told too, to build the same bytes.
void add_shared_options(CommandLine& command, const TuneOptions& options) {
  const DataOptions& data = options.data;
  command.add("--data", data.source.path);
  command.add("--labels", data.labels);
  command.add("--calibration-data", data.calibration_data.path);
  command.add("--holdout-data", data.holdout_data.path);
  command.add("--samples", data.samples);
  command.add_switch("--no-labels", data.no_labels);
  command.add_switch("--independent-samples", data.independent);
  if (data.calibration_method != DataOptions().calibration_method)
    command.add("--calibration", std::optional(data.calibration_method));
  command.add("--preprocess", data.images.preprocess);
  command.add("--mean", data.images.mean);
  command.add("--std", data.images.deviation);
  command.add_switch("--bgr", data.images.bgr);
  command.add("--resize", data.images.resize);
  command.add("--crop-share", data.images.crop_share);
  command.add("--interpolation", data.images.interpolation);
  for (const auto& [name, shape] : options.interface.shapes)
    command.add("--shape", (name.empty() ? "" : name + ":") + CommandLine::listed(shape, "x"));
  command.add("--outputs", options.interface.outputs);
  command.add("--cut-at", options.interface.cut_at);
  command.add("--target", options.target.name);
  command.add_switch("--external-data", options.external_data);
  const CommonOptions usual;
  command.add_engine(options.common.engine);
  if (options.common.threads != usual.threads)
    command.add("--threads", std::optional(options.common.threads));
  command.add("--seed", options.common.seed);
}

}  // namespace

std::string verify_command_line(const fs::path& model, const std::string& engine,
                                std::optional<double> atol) {
  CommandLine line("run", model);
  line.add_engine(engine);
  line.add("--load-ref", model.parent_path().string());
  line.add("--verify", "ref");
  line.add("--rtol", atol ? "0" : "");
  line.add("--atol", atol ? text("{:.2g}", *atol) : "");
  return line.line();
}

std::string tune_command_line(const TuneOptions& options) {
  if (has_own_samples(options.data) || options.budget.own_score) return kNoCommand;
  CommandLine command("tune", options.model);
  add_shared_options(command, options);
  const Budget& budget = options.budget;
  command.add_share("--min-agreement", budget.min_agreement);
  command.add_share("--max-accuracy-drop", budget.max_accuracy_drop);
  command.add("--min-sqnr", budget.min_sqnr);
  command.add("--min-cosine", budget.min_cosine);
  command.add_share("--confidence", budget.confidence);
  command.add("--pick", options.picks);
  command.add("--formats", options.formats);
  if (options.strategy != Strategy::kGuided)
    command.add("--strategy", std::optional(options.strategy));
  for (const std::string& name : options.keep_float.names) command.add("--keep-float", name);
  command.add("--keep-float-op", options.keep_float.operators);
  command.add("--split", options.target.split);
  command.add("-o",
              options.output.string().starts_with('-') ? "." / options.output : options.output);
  return command.line();
}

std::string plan_command_line(const TuneOptions& options, const fs::path& plan,
                              const fs::path& output) {
  if (has_own_samples(options.data)) return kNoCommand;
  CommandLine command("quantize", options.model);
  command.add("--plan", options.output / plan);
  add_shared_options(command, options);
  command.add("-o", output);
  return command.line();
}

}  // namespace onnxtune
