#include "options/table.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdio>
#include <set>
#include <tuple>

#include "api/command_lines.h"
#include "onnxtune/onnxtune.h"
#include "support/property.h"

namespace onnxtune::test {
namespace {

/// The words that a real shell hands to the program.
options::Words words_from_shell(const std::string& line) {
  const std::string script = R"(onnxtune() { printf '%s\0' "$@"; }; )" + line;
  FILE* shell = popen(script.c_str(), "r");  // NOLINT(bugprone-command-processor)
  options::Words words(1);
  for (int c = 0; (c = std::fgetc(shell)) != EOF;) {
    if (c == 0) {
      words.emplace_back();
    } else {
      words.back() += static_cast<char>(c);
    }
  }
  pclose(shell);
  words.pop_back();
  return words;
}

/// Reads "onnxtune COMMAND MODEL FLAGS...", where each flag must be in the command's table.
template <typename Options>
Options parsed_line(const std::string& line) {
  Options options;
  options::Invocation invocation;
  const options::OptionTable table = option_table(options, invocation);
  const options::Words words = words_from_shell(line);
  options.model = words.at(1);
  for (size_t i = 2; i < words.size(); ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    const auto option = std::ranges::find_if(table, [&](const options::Option& row) {
      return long_flag(OptionId(row.id)) == flag || short_flag(OptionId(row.id)) == flag;
    });
    ensure(option != table.end(), "a flag of the command");
    if (option->field.kind == options::ValueKind::kSwitch) {
      option->field.set("");
    } else {
      option->field.set(flag == words[i] ? words.at(++i) : words[i].substr(flag.size() + 1));
    }
  }
  return options;
}

/// With what a shell or a parser might take for its own.
std::string awkward_word() {
  constexpr std::string_view kCharacters = "ab1 -'\"$*\\;&=@#~";
  std::string word(1, "ab-"[draw(0, 2)]);
  for (int n = draw(0, 5); n > 0; --n) word += kCharacters[draw(0, kCharacters.size() - 1)];
  return word + "z";
}

template <typename Enum>
Enum any_enum() {
  return static_cast<Enum>(draw(0, static_cast<int>(names_of<Enum>().size()) - 1));
}

template <typename Field, typename Value>
void maybe_set(Field& field, Value value) {
  if (draw(0, 1) == 1) field = std::move(value);
}

TuneOptions any_tune_options() {
  TuneOptions options{.model = "m" + awkward_word(), .output = "o" + awkward_word()};
  DataOptions& data = options.data;
  for (auto* path : {&data.source.path, &data.labels, &data.calibration_data.path,
                     &data.holdout_data.path, &options.target.split})
    maybe_set(*path, awkward_word());
  for (bool* on : {&data.no_labels, &data.independent, &data.images.bgr, &options.external_data})
    maybe_set(*on, true);
  for (options::Words* list :
       {&options.interface.outputs, &options.keep_float.names, &options.keep_float.operators})
    maybe_set(*list, options::Words{awkward_word(), awkward_word()});
  for (auto* values : {&data.images.mean, &data.images.deviation})
    maybe_set(*values, std::vector{static_cast<float>(draw(-999, 999)) / 7, 0.25F});
  for (const MetricInfo& metric : metric_infos()) {
    if (!metric.option.empty() && draw(0, 1) == 1)
      set_limit(options.budget, metric.option, draw(0, 1000) / 1000.0);
  }
  maybe_set(options.budget.confidence, draw(500, 999) / 1000.0);
  maybe_set(data.samples, static_cast<size_t>(draw(0, 9999)));
  maybe_set(data.calibration_method, any_enum<Calibration>());
  maybe_set(data.images.preprocess, any_enum<Preprocess>());
  maybe_set(data.images.resize, any_enum<Resize>());
  maybe_set(data.images.interpolation, any_enum<Interpolation>());
  maybe_set(data.images.crop_share, draw(1, 7) / 7.0);
  maybe_set(options.interface.shapes,
            std::vector<options::NamedShape>{{"", {1, draw(1, 9)}}, {awkward_word() + ":0", {2}}});
  maybe_set(options.interface.cut_at, awkward_word());
  maybe_set(options.target.name, awkward_word());
  maybe_set(options.picks, std::vector{any_enum<Pick>(), any_enum<Pick>()});
  maybe_set(options.formats, std::vector{any_enum<Format>(), any_enum<Format>()});
  maybe_set(options.strategy, any_enum<Strategy>());
  maybe_set(options.common.engine, "openvino");
  maybe_set(options.common.threads, draw(1, 8));
  maybe_set(options.common.seed, UINT64_MAX - draw(0, 9));
  return options;
}

/// Listed here, not taken from the table, so that a row that is missing there shows.
template <typename Options>
auto fields_that_build(const Options& options) {
  const DataOptions& data = options.data;
  const ImageOptions& images = data.images;
  return std::tie(options.model, data.source.path, data.labels, data.calibration_data.path,
                  data.holdout_data.path, data.samples, data.no_labels, data.independent,
                  data.calibration_method, images.preprocess, images.mean, images.deviation,
                  images.bgr, images.resize, images.crop_share, images.interpolation,
                  options.interface.shapes, options.interface.outputs, options.interface.cut_at,
                  options.target.name, options.external_data, options.common.engine,
                  options.common.threads, options.common.seed);
}

auto fields_that_search(const TuneOptions& options) {
  return std::tie(options.output, options.budget.confidence, options.picks, options.formats,
                  options.strategy, options.keep_float.names, options.keep_float.operators,
                  options.target.split);
}

TEST(Replay, GivesBackTheOptions) {
  expect_property([] {
    const TuneOptions given = any_tune_options();
    const auto tuned = parsed_line<TuneOptions>(api::tune_command_line(given));
    RC_ASSERT((fields_that_build(tuned) == fields_that_build(given)));
    RC_ASSERT((fields_that_search(tuned) == fields_that_search(given)));
    for (const MetricInfo& metric : metric_infos())
      RC_ASSERT((limit_of(tuned.budget, metric.option) == limit_of(given.budget, metric.option)));

    const auto built =
        parsed_line<QuantizeOptions>(api::plan_command_line(given, "p.json", "p.onnx"));
    RC_ASSERT((fields_that_build(built) == fields_that_build(given)));
    RC_ASSERT((built.plan == given.output / "p.json" && built.output == "p.onnx"));
  });
}

TEST(Replay, LeavesOutDefaultsAndWhatChangesNoModel) {
  TuneOptions options{.model = "-m.onnx", .output = "-out", .overwrite = true, .time_limit = 5};
  options.common.jobs = 3;
  options.budget.min_agreement = 0.999;
  options.data.images.mean = {-1};
  EXPECT_EQ(api::tune_command_line(options),
            "onnxtune tune ./-m.onnx --mean=-1 --min-agreement 99.9% -o ./-out");
}

TEST(Replay, KeepsAPasswordOutOfTheLine) {
  EXPECT_EQ(
      api::verify_command_line("a/m.onnx", "exec:sshpass -p secret ssh board", 0.000123),
      R"(onnxtune run a/m.onnx --engine "${ENGINE:?}" --load-ref a --verify ref --rtol 0 --atol 0.00012)");
}

template <typename Options>
void expect_distinct_flags() {
  Options options;
  options::Invocation invocation;
  std::set<std::string> ids;
  std::set<std::string> letters;
  for (const options::Option& option : option_table(options, invocation)) {
    EXPECT_THAT(option.id, testing::MatchesRegex("[a-z]+(-[a-z]+)*"));
    EXPECT_TRUE(ids.insert(option.id).second) << option.id;
    const std::string letter = short_flag(OptionId(option.id));
    EXPECT_TRUE(letter.empty() || letters.insert(letter).second) << option.id;
  }
}

TEST(OptionTable, HasEachFlagOnce) {
  expect_distinct_flags<TuneOptions>();
  expect_distinct_flags<QuantizeOptions>();
  expect_distinct_flags<ReportOptions>();
  expect_distinct_flags<RunOptions>();
  expect_distinct_flags<DiffOptions>();
  expect_distinct_flags<MutateOptions>();
  expect_distinct_flags<CompatOptions>();
}

TEST(OptionTable, HasARowForEachMetricThatCanBeLimited) {
  for (const MetricInfo& metric : metric_infos()) {
    if (metric.option.empty()) continue;
    DiffOptions options;
    options::Invocation invocation;
    const options::OptionTable table = option_table(options, invocation);
    const auto row = std::ranges::find(table, metric.option, &options::Option::id);
    ASSERT_NE(row, table.end()) << metric.option;
    row->field.set(metric.unit == Unit::kShare ? "25%" : "0.25");
    EXPECT_EQ(limit_of(options.budget, metric.option), 0.25) << metric.option;
  }
}

TEST(ComparedModels, TakeSettingsByNameOrNumber) {
  const auto models =
      options::compared_models({.models = {"a/m.onnx", "b:c.onnx"},
                                .model_settings = {"m.onnx:bgr", "b:c.onnx:shape=in:0:1x2",
                                                   "2:outputs=x", "2:outputs=y,z"}});
  EXPECT_TRUE(models.at(0).images.bgr);
  EXPECT_FALSE(models.at(1).images.bgr);
  EXPECT_THAT(models[1].interface.shapes,
              testing::ElementsAre(options::NamedShape("in:0", {1, 2})));
  EXPECT_THAT(models[1].interface.outputs, testing::ElementsAre("y", "z"));
}

TEST(ComparedModels, RefuseABadSetting) {
  for (const auto& [setting, cause] : {std::pair{"1:bgr=yes", "--for: bgr takes no value"},
                                       {"1:mean", "--for: mean needs a value"},
                                       {"1:seed=1", "--for: 'seed' is not one of background, bgr,"},
                                       {"m.onnx:bgr", "--for: several models are called m.onnx"},
                                       {"3:bgr", "--for: '3:bgr' must begin with"}}) {
    const options::Invocation invocation{.models = {"a/m.onnx", "b/m.onnx"},
                                         .model_settings = {setting}};
    EXPECT_THAT([&] { compared_models(invocation); },
                testing::ThrowsMessage<InputError>(testing::StartsWith(cause)));
  }
}

}  // namespace
}  // namespace onnxtune::test
