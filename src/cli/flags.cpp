#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <ranges>

#include "base/error.h"
#include "cli/config.h"

namespace onnxtune::cli {
namespace {

template <typename Number>
Number number(std::string_view word) {
  const auto parsed = parse_number<Number>(trim(word));
  if (!parsed) {
    throw input_error("'{}' is not a {}", word,
                      std::is_integral_v<Number> ? "whole number in range" : "number");
  }
  return *parsed;
}

/// Is 0.98 a share or a percentage? We do not guess.
double percentage(std::string_view word) {
  if (!word.ends_with('%')) throw input_error("'{}' needs its % sign, as in 98%", word);
  // Scaled as text, so that 99.9% is the same number as 0.999.
  const std::string_view digits = trim(word.substr(0, word.size() - 1));
  return parse_number<double>(text("{}e-2", digits)).value_or(number<double>(digits) / 100);
}

double seconds(std::string_view word) {
  const size_t end = std::min(word.find_first_of("smh"), word.size());
  const std::map<std::string_view, double> units{
      {"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const auto unit = units.find(word.substr(end));
  const auto count = parse_number<double>(trim(word.substr(0, end)));
  if (unit == units.end() || !count)
    throw input_error("'{}' is not a time such as 90s, 5m or 2h", word);
  return *count * unit->second;
}

std::vector<std::string> items(const std::string& list) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(list, ','))
    words.emplace_back(trim(std::string_view(word)));
  if (words.empty()) throw input_error("the list is empty");
  return words;
}

template <typename Enum>
void append_names(std::vector<Enum>& values, const std::string& list) {
  for (const std::string& name : items(list)) values.push_back(from_string<Enum>(name));
}

/// A name may hold colons itself, so the sizes start after the last one.
std::pair<std::string, std::vector<int64_t>> named_shape(const std::string& word) {
  const size_t end = word.find_last_of(":=");
  std::string sizes = word.substr(end + 1);
  std::ranges::replace(sizes, 'x', ',');
  std::vector<int64_t> shape;
  for (const std::string& size : items(sizes)) shape.push_back(number<int64_t>(size));
  return {end == std::string::npos ? "" : word.substr(0, end), shape};
}

std::vector<float> numbers(const std::string& list) {
  std::vector<float> values;
  for (const std::string& word : items(list)) values.push_back(number<float>(word));
  return values;
}

/// A config file calls an argument by its name in lower case: "model" or "path".
CLI::Option* option_named(CLI::App& command, const std::string& name) {
  if (name == "model" || name == "models") return command.get_option_no_throw("MODEL");
  if (name == "path") return command.get_option_no_throw("PATH");
  if (name == "config" || name == "help") return nullptr;
  return command.get_option_no_throw((name == "o" ? "-" : "--") + name);
}

void apply_setting(CLI::Option& option, Setting setting, const std::filesystem::path& folder) {
  const std::string kind = option.get_type_name();
  const bool is_path = option.get_positional() || kind == "PATH" || kind == "FILE" || kind == "DIR";
  for (std::string& word : setting.words) {
    if (is_path && !word.empty() && !word.starts_with("hf://") && !word.starts_with("zoo:"))
      word = folder / word;
  }
  if (kind == "A,B,C") setting.words = {join(setting.words, ",")};
  const bool one_by_one = option.get_trigger_on_parse();
  for (const std::string& word : setting.words) {
    if (one_by_one) option.clear();
    option.add_result(word);
    if (one_by_one || &word == &setting.words.back()) option.run_callback();
  }
}

/// Sets what the command line left unset. Options of other commands are passed over, so that one
/// file can serve several.
void apply_config(CLI::App& app, CLI::App& command, const std::filesystem::path& path) {
  for (const Setting& setting : read_config(path)) {
    const auto knows = [&](CLI::App* other) {
      return option_named(*other, setting.name) != nullptr;
    };
    if (app.get_subcommands(knows).empty())
      throw input_error("{}: '{}' is not an option; see `onnxtune {} --help`", path.string(),
                        setting.name, command.get_name());
    CLI::Option* option = option_named(command, setting.name);
    if (option == nullptr || option->count() > 0 || setting.words.empty()) continue;
    try {
      about(path.string(), [&] { apply_setting(*option, setting, path.parent_path()); });
    } catch (const CLI::Error& error) {
      throw input_error("{}: {}", path.string(), error.what());
    }
  }
}

}  // namespace

void Flags::value(const std::string& name, const std::string& kind, const std::string& help,
                  const Take& take) {
  const auto named = [name, take](const std::string& word) { about(name, [&] { take(word); }); };
  command_->add_option_function<std::string>(name, named, help)->type_name(kind)->group(group_);
}

void Flags::repeated(const std::string& name, const std::string& kind, const std::string& help,
                     const Take& take) {
  const auto each = [name, take](const std::string& word) { about(name, [&] { take(word); }); };
  command_->add_option_function<std::string>(name, each, help)
      ->trigger_on_parse()
      ->type_name(kind)
      ->group(group_);
}

void Flags::path(const std::string& name, const std::string& kind, const std::string& help,
                 std::filesystem::path& path) {
  value(name, kind, help, [&path](const std::string& word) {
    if (word.empty()) throw input_error("the path is empty");
    path = word;
  });
}

void Flags::model(std::filesystem::path& path) {
  this->path("MODEL", "", "An ONNX file, hf://OWNER/REPO/PATH or zoo:NAME", path);
}

void Flags::arguments(const std::string& name, const std::string& help,
                      std::vector<std::filesystem::path>& paths) {
  const auto take = [name, &paths](const std::vector<std::string>& words) {
    if (std::ranges::contains(words, "")) throw input_error("{}: the path is empty", name);
    paths.assign(words.begin(), words.end());
  };
  command_->add_option_function<std::vector<std::string>>(name, take, help)
      ->type_name("")
      ->group(group_);
}

void Flags::objectives(std::vector<Objective>& objectives) {
  repeated("--objectives", "LIST", "Of error, size and latency; all by default",
           [&objectives](const auto& list) { append_names(objectives, list); });
}

void Flags::output(std::filesystem::path& path, const std::string& kind, const std::string& help) {
  this->path("-o,--output", kind, help, path);
}

void Flags::data(DataOptions& data) {
  group_ = "Samples";
  path("--data", "PATH", "A folder of images or .npz files, a list file, or one .npy or .npz",
       data.path);
  path("--labels", "FILE", "A file name and a class on each row", data.labels);
  path("--calibration-data", "PATH", "Calibrate on these samples", data.calibration);
  path("--holdout-data", "PATH", "Test the result on these samples", data.holdout);
  value("--samples", "N", "Use a seeded subset of --data",
        [&data](const auto& word) { data.samples = number<size_t>(word); });

  value("--calibration", "NAME", "int8's ranges: mse (the default), minmax, percentile or entropy",
        [&data](const auto& word) { data.calibration_method = from_string<Calibration>(word); });

  group_ = "Images";
  ImageOptions& images = data.images;
  value("--preprocess", "NAME", "imagenet, inception (-1..1), caffe, unit (0..1) or raw (0..255)",
        [&images](const auto& word) { images.preprocess = from_string<Preprocess>(word); });
  value("--mean", "A,B,C", "Subtracted after scaling, in the model's channel order",
        [&images](const auto& word) { images.mean = numbers(word); });
  value("--std", "A,B,C", "Divided by after that",
        [&images](const auto& word) { images.deviation = numbers(word); });
  command_->add_flag("--bgr", images.bgr, "The model takes blue first")->group(group_);
  value("--resize", "HOW", "crop (the default), stretch or letterbox",
        [&images](const auto& word) { images.resize = from_string<Resize>(word); });
}

void Flags::budget(Budget& budget) {
  group_ = "Budget (all that are given must hold)";
  value("--min-agreement", "98%", "Top-1 answers unchanged from the float model",
        [&budget](const auto& word) { budget.min_agreement = percentage(word); });
  value("--max-accuracy-drop", "1%", "Top-1 accuracy lost, in points; needs labels",
        [&budget](const auto& word) { budget.max_accuracy_drop = percentage(word); });
  value("--min-sqnr", "30", "Signal to noise in dB, on each float output",
        [&budget](const auto& word) { budget.min_sqnr = number<double>(word); });
  value("--min-cosine", "0.99", "Mean cosine similarity, for embeddings",
        [&budget](const auto& word) { budget.min_cosine = number<double>(word); });
  value("--confidence", "95%", "Test the interval's bad end, not the estimate",
        [&budget](const auto& word) { budget.confidence = percentage(word); });
}

void Flags::search(TuneOptions& options) {
  command_
      ->add_flag("--overwrite", options.overwrite,
                 "Replace a run of another model, data set or budget")
      ->group(group_);
  repeated("--pick", "LIST", "Of smallest, fastest and balanced; all by default",
           [&options](const auto& list) { append_names(options.picks, list); });
  repeated("--formats", "LIST",
           "Of int8, int8-dynamic, fp16, w16, w10, w8, w6 and w4; all by default",
           [&options](const auto& list) { append_names(options.formats, list); });
  value("--strategy", "NAME", "guided (the default), or stepwise as in SeQTO",
        [&options](const auto& word) { options.strategy = from_string<Strategy>(word); });
  value("--time-limit", "90s", "End by about then, with the best result so far; in s, m or h",
        [&options](const auto& word) { options.time_limit = seconds(word); });
}

void Flags::conversion(QuantizeOptions& options) {
  value("--to", "FORMAT", "int8, int8-dynamic, fp16, w16, w10, w8, w6, w4 or fp32",
        [&options](const auto& word) { options.format = from_string<Format>(word); });
  path("--plan", "FILE", "A format for each layer, as tune writes it", options.plan);
  value("--io-type", "TYPE", "fp16, uint8 or int8, for the float32 inputs and outputs",
        [&options](const auto& word) { options.io_type = from_string<IoType>(word); });
}

void Flags::keep_float(KeepFloat& keep) {
  repeated("--keep-float", "GLOB", "Leave the nodes of this name alone; may be repeated",
           [&keep](const auto& word) { keep.names.push_back(word); });
  repeated("--keep-float-op", "TYPE", "Leave the nodes of these operators alone",
           [&keep](const auto& list) {
             std::ranges::copy(items(list), std::back_inserter(keep.operators));
           });
}

void Flags::interface(InterfaceOptions& interface, bool& external_data) {
  repeated("--shape", "[NAME:]1x3x224x224", "Fix an input's shape; may be repeated",
           [&interface](const auto& word) { interface.shapes.push_back(named_shape(word)); });
  repeated("--outputs", "TENSOR,...", "Make these tensors the outputs",
           [&interface](const auto& list) {
             std::ranges::copy(items(list), std::back_inserter(interface.outputs));
           });
  value("--cut-at", "OPTYPE", "Drop the last nodes of this operator, and all after them",
        [&interface](const auto& word) { interface.cut_at = word; });
  command_->add_flag("--external-data", external_data, "Put the weights in NAME.onnx.data")
      ->group(group_);
}

void Flags::random_data(DataOptions& data) {
  command_->add_flag("--random-data", data.random, "Calibrate on made-up samples, for timing only")
      ->group(group_);
}

void Flags::run(RunOptions& run) {
  group_ = "Running";
  value("--engine", "SPEC", "What runs the models: ort (ONNX Runtime)",
        [&run](const auto& word) { run.engine = word; });
  value("--jobs", "N", "Busy threads while working; all cores by default",
        [&run](const auto& word) { run.jobs = number<int>(word); });
  value("--threads", "N", "Threads of the deployed model, used when timing; 1 by default",
        [&run](const auto& word) { run.threads = number<int>(word); });
  value("--seed", "N", "Decides the splits; 0 by default",
        [&run](const auto& word) { run.seed = number<uint64_t>(word); });
}

void Flags::console(Console& console) {
  command_->add_flag("--json", console.json, "Print one JSON object, and nothing else")
      ->group(group_);
  command_->add_flag("--quiet", console.quiet, "Show no progress")->group(group_);
}

std::function<Result()> parse(const std::vector<Command>& commands, int argc,
                              const char* const* argv, Console& console) {
  CLI::App app("Finds the smallest and the fastest ONNX model that keeps an accuracy budget.",
               "onnxtune");
  app.set_version_flag("--version", text("onnxtune {}", version()));
  app.require_subcommand(0, 1);
  std::function<Result()> chosen;
  std::optional<std::string> config;
  std::vector<std::string> names;
  for (const Command& command : commands) {
    CLI::App* parser = app.add_subcommand(command.name, command.description);
    parser->footer("Example:\n" + command.example);
    parser->get_help_ptr()->group("Options");
    Flags flags(*parser);
    parser->callback([&chosen, work = command.declare(flags, console)] { chosen = work; });
    parser->add_option("--config", config, "A JSON file of options; the command line wins")
        ->type_name("FILE");
    names.push_back(command.name);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) {
      app.exit(error);
      return {};
    }
    if (!app.get_subcommands().empty()) {
      throw input_error("{}; see `onnxtune {} --help`", error.what(),
                        app.get_subcommands()[0]->get_name());
    }
  }
  if (!chosen) throw input_error("give a command ({}); see `onnxtune --help`", join(names));
  CLI::App& command = *app.get_subcommands().front();
  if (config) apply_config(app, command, *config);
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional() && option->count() == 0)
      throw input_error("{} is required; see `onnxtune {} --help`", option->get_name(),
                        command.get_name());
  }
  return chosen;
}

}  // namespace onnxtune::cli
