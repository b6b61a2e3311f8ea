#include "cli/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/files.h"
#include "cli/completion.h"
#include "cli/config.h"

// All that touches CLI11, which is slow to compile.

namespace onnxtune::cli {
namespace {

/// As usage errors name it.
std::string usage_name(const options::Option& option) {
  return option.has_flag ? long_flag(OptionId(option.id)) : option.argument;
}

CLI::Option* declare(CLI::App& command, const options::Option& option) {
  options::Words all_names = flags_of(option);
  // RunONNXModel.py's letter. In messages and config files, -o stays that of --output.
  if (option.id == "default-model-name") all_names.emplace_back("-o");
  if (!option.argument.empty()) all_names.push_back(option.argument);
  const std::string names = join(all_names, ",");
  if (option.field.kind == options::ValueKind::kSwitch)
    return command.add_flag(names, *option.field.on, option.help);
  const auto set = [&option](const std::string& word) {
    about(usage_name(option), [&] { option.field.set(word.empty() ? option.fallback : word); });
  };
  if (!option.has_flag && option.field.repeats) {
    const auto set_all = [set](const options::Words& words) { std::ranges::for_each(words, set); };
    return command.add_option_function<options::Words>(names, set_all, option.help);
  }
  CLI::Option* declared = command.add_option_function<std::string>(names, set, option.help);
  if (!option.fallback.empty()) declared->expected(0, 1);
  return declared->trigger_on_parse(option.field.repeats);
}

/// The words after the program's name, with the spellings of RunONNXModel.py that CLI11 lacks
/// turned into ours.
options::Words words_of(std::span<const char* const> arguments) {
  options::Words words(std::from_range, arguments.subspan(std::min<size_t>(arguments.size(), 1)));
  if (words.empty() || words.front() != "run") return words;
  const std::string log = long_flag(OptionId("log-to-file"));
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    if (flag != "--write-compile-log") continue;
    const bool has_file =
        flag != words[i] || (i + 1 < words.size() && !words[i + 1].starts_with('-'));
    words[i].replace(0, flag.size(), has_file ? log : log + "=compile.log");
  }
  // CLI11 would take the next word as the value.
  std::erase(words, long_flag(OptionId("compile-args")) + "=");
  return words;
}

/// A config file may also use the letter of a short flag, and "models" for "model".
const options::Option* option_named(const Command& command, const std::string& name) {
  const auto found = std::ranges::find_if(command.options, [&](const options::Option& option) {
    return option.id == (name == "models" ? "model" : name) ||
           std::ranges::contains(flags_of(option), "-" + name);
  });
  return found == command.options.end() || name == "config" ? nullptr : &*found;
}

/// Paths in a config file start from its folder.
options::Words words_in_config(const options::OptionField& field, options::Words words,
                               const fs::path& folder) {
  for (std::string& word : words) {
    if (field.kind == options::ValueKind::kPath && !word.empty() && !word.starts_with("hf://") &&
        !word.starts_with("zoo:"))
      word = folder / word;
    if (field.kind == options::ValueKind::kNameOrPath && is_file(folder / word))
      word = folder / word;
  }
  return field.is_list && !field.repeats ? options::Words{join(words, ",")} : words;
}

void give_words(CLI::Option& option, const options::Words& words) {
  const bool one_by_one = option.get_trigger_on_parse();
  for (const std::string& word : words) {
    if (one_by_one) option.clear();
    option.add_result(word);
    if (one_by_one || &word == &words.back()) option.run_callback();
  }
}

/// Sets what the command line left unset. Options of other commands are passed over, so that one
/// file can serve several.
void apply_config(const std::vector<Command>& commands, const Command& command, CLI::App& parser,
                  const fs::path& path) {
  for (const Setting& setting : read_config(path)) {
    const auto knows = [&](const Command& other) {
      return option_named(other, setting.name) != nullptr;
    };
    if (std::ranges::none_of(commands, knows))
      throw input_error("{}: '{}' is not an option; see `onnxtune {} --help`", path.string(),
                        setting.name, command.name);
    const options::Option* option = option_named(command, setting.name);
    if (option == nullptr || setting.words.empty()) continue;
    // A budget in a file that serves both is the search's.
    const bool has_no_search = command.name == "quantize" || command.name == "convert";
    if (has_no_search && option->replay == options::Replay::kBudget) continue;
    CLI::Option& declared = *parser.get_option(usage_name(*option));
    if (declared.count() > 0) continue;
    const options::Words words = words_in_config(option->field, setting.words, path.parent_path());
    try {
      about(path.string(), [&] { give_words(declared, words); });
    } catch (const CLI::Error& error) {
      throw input_error("{}: {}", path.string(), error.what());
    }
  }
}

}  // namespace

std::function<Result()> parse(std::vector<Command> commands, int argc, const char* const* argv) {
  CLI::App app("Finds the smallest and the fastest ONNX model that keeps an accuracy budget.",
               "onnxtune");
  app.set_version_flag("--version", [] {
    return text("onnxtune {} (ONNX Runtime {}, ONNX {})", version(), onnxruntime_version(),
                onnx_version());
  });
  app.require_subcommand(0, 1);
  std::optional<std::string> config;
  options::Words names;
  for (Command& command : commands) {
    command.options.push_back({.id = "config",
                               .field = options::single_field(config),
                               .example = "FILE",
                               .help = "A JSON file of options; the command line wins",
                               .group = "OPTIONS"});
    CLI::App* parser = app.add_subcommand(command.name, command.description);
    parser->footer("Example:\n" + command.example);
    parser->get_help_ptr()->group("Options");
    for (const options::Option& option : command.options)
      declare(*parser, option)->type_name(option.example)->group(option.group);
    names.push_back(command.name);
  }
  std::string shell;
  CLI::App* completion = app.add_subcommand("completion", "Print a shell's completion script");
  completion->footer("Example:\nsource <(onnxtune completion bash)");
  completion->add_option("SHELL", shell, "bash, zsh or fish")->type_name("");
  try {
    options::Words words = words_of({argv, static_cast<size_t>(argc)});
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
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
  if (app.get_subcommands().empty())
    throw input_error("give a command ({}); see `onnxtune --help`", join(names));
  if (completion->parsed()) {
    commands.push_back({completion->get_name(), completion->get_description()});
    return [script = completion_script(shell, commands)] { return Result{.summary = script}; };
  }
  CLI::App& parser = *app.get_subcommands().front();
  const Command& command = *std::ranges::find(commands, parser.get_name(), &Command::name);
  if (config) apply_config(commands, command, parser, *config);
  for (const options::Option& option : command.options) {
    if (command.needs_arguments && !option.argument.empty() && parser.count(option.argument) == 0)
      throw input_error("{} is required; see `onnxtune {} --help`", option.argument, command.name);
  }
  return command.run;
}

}  // namespace onnxtune::cli
