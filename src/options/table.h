#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/option_id.h"
#include "onnxtune/options.h"
#include "options/field.h"

// The one table of options. Flags, config files, completion and replayed commands are made from it.

namespace onnxtune::options {

/// Where an option stands in a replayed command. Those before kBudget decide the bytes of a model,
/// so `quantize` needs them too, to build one of tune's plans.
enum class Replay : std::uint8_t {
  kSampleFiles,
  kSamples,
  kInterface,
  kBuild,
  kBudget,
  kOther,
  kSplit,
  kOutput,
  kNever,
};

struct Option {
  std::string id;  ///< The words of its long flag. The short one is short_flag()'s.
  OptionField field;
  std::string example;  ///< Of its value, as --help shows it: "98%" or "DIR".
  std::string help;
  Replay replay = Replay::kOther;
  std::string group;     ///< Its heading in --help.
  std::string argument;  ///< Its name as a positional argument, "MODEL"; empty if it is none.
  bool has_flag = true;
  std::string fallback;  ///< If the value may be left out, what it then is.
};

/// A command's options, in the order of --help.
using OptionTable = std::vector<Option>;

/// What is given as an option, but is for the front end to act on.
struct Invocation {
  std::vector<std::filesystem::path> models;  ///< Of `tune` and `diff`.
  std::vector<std::string> model_settings;    ///< See compared_models().
  bool no_mpi = false;
  bool json = false;
  bool quiet = false;
};

/// The rows refer to the fields of both arguments, which must outlive them.
OptionTable option_table(TuneOptions& options, Invocation& invocation);
OptionTable option_table(QuantizeOptions& options, Invocation& invocation);
OptionTable option_table(ConvertOptions& options, Invocation& invocation);
OptionTable option_table(InspectOptions& options, Invocation& invocation);
OptionTable option_table(ReportOptions& options, Invocation& invocation);
OptionTable option_table(RunOptions& options, Invocation& invocation);
OptionTable option_table(DiffOptions& options, Invocation& invocation);
OptionTable option_table(EvalOptions& options, Invocation& invocation);
OptionTable option_table(MutateOptions& options, Invocation& invocation);
OptionTable option_table(CompatOptions& options, Invocation& invocation);
OptionTable option_table(ServeOptions& options, Invocation& invocation);

/// The options that one model of a diff may have for itself.
OptionTable option_table(ComparedModel& model);

/// The models of a diff, each with its settings: MODEL:KEY[=VALUE], where MODEL is a name or a
/// number. Throws InputError.
std::vector<ComparedModel> compared_models(const Invocation& invocation);

}  // namespace onnxtune::options
