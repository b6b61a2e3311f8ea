#include "api/command_lines.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>

#include "base/json.h"
#include "engine/secrets.h"
#include "options/table.h"

namespace onnxtune::api {
namespace {

/// A word that begins with a dash would be taken for a flag.
std::string path_word(const fs::path& path) {
  return shell_word(path.string().starts_with('-') ? "." / path : path);
}

/// A flag and its value, after a space.
std::string flag_words(OptionId option, const std::string& value) {
  if (value.empty()) return "";
  if (option.id == "output") return text(" {} {}", short_flag(option), path_word(value));
  // An engine that may hold a password is left for the user to put in $ENGINE.
  if (option.id == "engine" && engine::public_spec(value) != value)
    return text(R"( {} "${{ENGINE:?}}")", long_flag(option));
  return text(" {}{}{}", long_flag(option), value.starts_with('-') ? '=' : ' ', shell_word(value));
}

/// The flags of the options that stand before `end` and differ from their defaults.
template <typename Options>
std::string replayed_flags(Options options, options::Replay end = options::Replay::kNever) {
  options::Invocation invocation;
  Options defaults;
  const options::OptionTable given = option_table(options, invocation);
  const options::OptionTable usual = option_table(defaults, invocation);
  std::map<options::Replay, std::string> parts;
  for (const auto& [option, unset] : std::views::zip(given, usual)) {
    const options::Words words = option.field.words();
    if (option.replay >= end || words == unset.field.words()) continue;
    const OptionId id(option.id);
    for (const std::string& word : words)
      parts[option.replay] += option.field.kind == options::ValueKind::kSwitch
                                  ? " " + long_flag(id)
                                  : flag_words(id, word);
  }
  return join({std::from_range, std::views::values(parts)}, "");
}

constexpr const char* kNoCommand =
    "# A program gave the samples or the score, so no command does this.";

bool has_own_samples(const DataOptions& data) {
  return data.source.read || data.calibration_data.read || data.holdout_data.read;
}

}  // namespace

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

std::string tune_command_line(const TuneOptions& options) {
  if (has_own_samples(options.data) || options.budget.own_score) return kNoCommand;
  return text("onnxtune tune {}{}", path_word(options.model), replayed_flags(options));
}

std::string plan_command_line(const TuneOptions& options, const fs::path& plan,
                              const fs::path& output) {
  if (has_own_samples(options.data)) return kNoCommand;
  return text("onnxtune quantize {}{}{}{}", path_word(options.model),
              flag_words(OptionId("plan"), options.output / plan),
              replayed_flags(options, options::Replay::kBudget),
              flag_words(OptionId("output"), output));
}

std::string verify_command_line(const fs::path& model, const std::string& engine,
                                std::optional<double> atol) {
  RunOptions options;
  options.common.engine = engine;
  options.feed.load_ref = model.parent_path();
  options.verify.against = Reference::kStored;
  if (atol) options.verify.rtol = 0;
  // The tolerance is a measurement, so it gets two digits, where an option gets all of its own.
  return text("onnxtune run {}{}{}", path_word(model), replayed_flags(options),
              flag_words(OptionId("atol"), atol ? text("{:.2g}", *atol) : ""));
}

}  // namespace onnxtune::api
