// All that touches CLI11, which is slow to compile.

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/files.h"
#include "cli/completion.h"
#include "cli/config.h"
#include "cli/flags.h"

namespace onnxtune::cli {
namespace {

/// Of "-o,--output".
std::string last_name(const std::string& names) { return names.substr(names.rfind(',') + 1); }

/// A config file calls an argument by its name in lower case: "model" or "path".
CLI::Option* option_named(CLI::App& command, const std::string& name) {
  if (name == "model" || name == "models") return command.get_option_no_throw("MODEL");
  if (name == "path") return command.get_option_no_throw("PATH");
  if (name == "config" || name == "help") return nullptr;
  return command.get_option_no_throw((name.size() == 1 ? "-" : "--") + name);
}

void apply_setting(CLI::Option& option, Setting setting, const std::filesystem::path& folder) {
  const std::string kind = option.get_type_name();
  const bool is_path = option.get_positional() || kind == "PATH" || kind == "FILE" || kind == "DIR";
  for (std::string& word : setting.words) {
    if (is_path && !word.empty() && !word.starts_with("hf://") && !word.starts_with("zoo:"))
      word = folder / word;
    if (kind == "NAME|FILE" && is_file(folder / word)) word = folder / word;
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

std::vector<CommandFacts> facts_of(const CLI::App& app) {
  std::vector<CommandFacts> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    CommandFacts& facts = commands.emplace_back(command->get_name(), command->get_description());
    for (const CLI::Option* option : command->get_options()) {
      FlagFacts flag{.kind = option->get_expected_max() == 0 ? "" : option->get_type_name(),
                     .help = option->get_description()};
      if (option->get_expected_max() > 0 && flag.kind.empty()) flag.kind = "FILE";
      for (const std::string& name : option->get_snames()) flag.names.push_back("-" + name);
      for (const std::string& name : option->get_lnames()) flag.names.push_back("--" + name);
      if (!flag.names.empty()) facts.flags.push_back(std::move(flag));
    }
  }
  return commands;
}

}  // namespace

void Flags::value(const std::string& name, const std::string& kind, const std::string& help,
                  const Take& take) {
  const auto named = [name, take](const std::string& word) {
    about(last_name(name), [&] { take(word); });
  };
  command_->add_option_function<std::string>(name, named, help)->type_name(kind)->group(group_);
}

void Flags::repeated(const std::string& name, const std::string& kind, const std::string& help,
                     const Take& take) {
  const auto each = [name, take](const std::string& word) {
    about(last_name(name), [&] { take(word); });
  };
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

void Flags::toggle(const std::string& name, const std::string& help, bool& value) {
  command_->add_flag(name, value, help)->group(group_);
}

void Flags::optional_path(const std::string& name, const std::string& fallback,
                          const std::string& help, std::filesystem::path& path) {
  const auto take = [&path, fallback](const std::string& word) {
    path = word.empty() ? fallback : word;
  };
  command_
      ->add_option_function<std::string>(name, take, text("{}; to {} by default", help, fallback))
      ->expected(0, 1)
      ->type_name("FILE")
      ->group(group_);
}

std::function<Result()> parse(const std::vector<Command>& commands, int argc,
                              const char* const* argv, Console& console) {
  CLI::App app("Finds the smallest and the fastest ONNX model that keeps an accuracy budget.",
               "onnxtune");
  app.set_version_flag("--version", [] {
    return text("onnxtune {} (ONNX Runtime {}, ONNX {})", version(), onnxruntime_version(),
                onnx_version());
  });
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
  std::string shell;
  CLI::App* completion = app.add_subcommand("completion", "Print a shell's completion script");
  completion->footer("Example:\nsource <(onnxtune completion bash)");
  completion->add_option("SHELL", shell, "bash, zsh or fish")->type_name("");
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
  if (completion->parsed())
    return [script = completion_script(shell, facts_of(app))] { return Result{.summary = script}; };
  if (!chosen) throw input_error("give a command ({}); see `onnxtune --help`", join(names));
  CLI::App& command = *app.get_subcommands().front();
  if (config) apply_config(app, command, *config);
  if (!std::ranges::find(commands, command.get_name(), &Command::name)->needs_arguments)
    return chosen;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional() && option->count() == 0)
      throw input_error("{} is required; see `onnxtune {} --help`", option->get_name(),
                        command.get_name());
  }
  return chosen;
}

}  // namespace onnxtune::cli
