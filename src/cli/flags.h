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

/// Declares one command's flags. What commands share is declared here once, so that a flag means
/// the same in each.
/// What is passed by reference must live until the command has run.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(&command) {}

  void model(std::filesystem::path& path);
  void arguments(const std::string& name, const std::string& help,
                 std::vector<std::filesystem::path>& paths);
  void objectives(std::vector<Objective>& objectives);
  void output(std::filesystem::path& path, const std::string& kind, const std::string& help);
  void overwrite(bool& overwrite);
  /// All about samples, which includes the next four.
  void data(DataOptions& data);
  void labelled_samples(DataOptions& data);
  void samples(DataOptions& data);
  void source(DataSource& source);
  void images(ImageOptions& images);
  void budget(Budget& budget);
  void search(TuneOptions& options);
  void conversion(QuantizeOptions& options);
  void target(std::string& name);
  void target(TargetOptions& target);
  void keep_float(KeepFloat& keep);
  void interface(InterfaceOptions& interface);
  void external_data(bool& external_data);
  void random_data(DataOptions& data);
  /// With `several`, --engine may be repeated, and goes there.
  void engine(CommonOptions& common, std::vector<std::string>* several = nullptr);
  /// The engine, the threads and the seed.
  void common(CommonOptions& common, std::vector<std::string>* several = nullptr);
  void no_mpi(bool& no_mpi);
  void console(Console& console);

  /// The heading in --help of the flags that follow.
  void group(std::string heading) { group_ = std::move(heading); }
  using Take = std::function<void(const std::string&)>;
  void value(const std::string& name, const std::string& kind, const std::string& help,
             const Take& take);
  void repeated(const std::string& name, const std::string& kind, const std::string& help,
                const Take& take);
  void path(const std::string& name, const std::string& kind, const std::string& help,
            std::filesystem::path& path);
  /// A flag that may be given without its path.
  void optional_path(const std::string& name, const std::string& fallback, const std::string& help,
                     std::filesystem::path& path);
  void toggle(const std::string& name, const std::string& help, bool& value);

 private:
  CLI::App* command_;
  std::string group_ = "Options";
};

struct Command {
  std::string name;
  std::string description;
  std::string example;
  /// Declares the flags, and returns what to run once they are parsed.
  std::function<std::function<Result()>(Flags&, Console&)> declare;
  bool needs_arguments = true;
};

Command tune_command();
Command quantize_command();
Command inspect_command();
Command report_command();
Command run_command();
Command diff_command();
Command mutate_command();
Command compat_command();
Command worker_command();

/// Returns the chosen command's work; nothing after printing help or the version.
/// Throws InputError for bad usage.
std::function<Result()> parse(const std::vector<Command>& commands, int argc,
                              const char* const* argv, Console& console);

}  // namespace onnxtune::cli
