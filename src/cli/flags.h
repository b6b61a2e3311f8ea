#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/console.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace onnxtune::cli {

/// Declares one command's flags. Each group is declared here once, so that a flag means the same
/// in every command; and the parser, which is slow to compile, stays in one file.
/// What is passed by reference must live until the command has run.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(&command) {}

  void model(std::filesystem::path& path);
  void arguments(const std::string& name, const std::string& help,
                 std::vector<std::filesystem::path>& paths);
  void objectives(std::vector<Objective>& objectives);
  void output(std::filesystem::path& path, const std::string& kind, const std::string& help);
  void data(DataOptions& data);
  void budget(Budget& budget);
  void search(TuneOptions& options);
  void conversion(QuantizeOptions& options);
  void keep_float(KeepFloat& keep);
  void interface(InterfaceOptions& interface, bool& external_data);
  void random_data(DataOptions& data);
  void run(RunOptions& run);
  void console(Console& console);

 private:
  using Take = std::function<void(const std::string&)>;
  void value(const std::string& name, const std::string& kind, const std::string& help,
             const Take& take);
  void repeated(const std::string& name, const std::string& kind, const std::string& help,
                const Take& take);
  void path(const std::string& name, const std::string& kind, const std::string& help,
            std::filesystem::path& path);

  CLI::App* command_;
  std::string group_ = "Options";
};

struct Command {
  std::string name;
  std::string description;
  std::string example;
  /// Declares the flags, and returns what to run once they are parsed.
  std::function<std::function<Result()>(Flags&, Console&)> declare;
};

Command tune_command();
Command quantize_command();
Command inspect_command();
Command report_command();

/// Returns the chosen command's work; nothing after printing help or the version.
/// Throws InputError for bad usage.
std::function<Result()> parse(const std::vector<Command>& commands, int argc,
                              const char* const* argv, Console& console);

}  // namespace onnxtune::cli
