// The public functions, with samples and scores from the caller.

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>

#include "base/json.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "report/json/result_json.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using ::testing::ElementsAre;

constexpr size_t kOwnSamples = 240;

Arrays own_sample(size_t index) {
  return {{"x", {{1, 32}, elements(random_tensor({1, 32}, 1000 + index))}}};
}

const std::vector<float>& floats_in(const Arrays& outputs) {
  return std::get<std::vector<float>>(outputs.at("y").values);
}

/// 1 for the reference, and less by the mean distance from it.
double closeness_score(const SampleOutputs& sample) {
  double distance = 0;
  for (size_t i = 0; i < 16; ++i)
    distance += std::abs(floats_in(sample.outputs)[i] - floats_in(sample.reference)[i]) / 16;
  return std::max(0.0, 1 - distance);
}

class Library : public ::testing::Test {
 protected:
  Library() { graph::PendingModel(dense_model(), model, false).commit(); }

  TuneOptions tuning(const std::string& name) const {
    return {.model = model,
            .output = folder.path() / name,
            .data = {.source = {.size = kOwnSamples, .read = own_sample}},
            .picks = {Pick::kSmallest}};
  }

  std::vector<std::vector<float>> outputs_of(const fs::path& file, const DataSource& source) const {
    std::vector<std::vector<float>> outputs;
    RunOptions options{.model = file, .feed = {.data = {.source = source}}};
    options.on_outputs = [&](std::string_view, const Arrays& arrays) {
      outputs.push_back(floats_in(arrays));
    };
    EXPECT_EQ(onnxtune::run(options).failure, "");
    return outputs;
  }

  TempFolder folder;
  fs::path model = folder.path() / "model.onnx";
};

TEST_F(Library, SamplesFromMemoryGiveTheModelThatAFileGives) {
  std::vector<Arrays> samples;
  std::vector<float> stacked;
  for (size_t i = 0; i < kOwnSamples; ++i)
    stacked.append_range(std::get<0>(samples.emplace_back(own_sample(i)).at("x").values));
  write_atomically(folder.path() / "x.npy", npy_bytes(Tensor({kOwnSamples, 32}, stacked)));
  TuneOptions from_file = tuning("file");
  from_file.data.source = {folder.path() / "x.npy"};
  TuneOptions from_memory = tuning("memory");
  from_memory.data.source = in_memory(samples);

  const std::string expected = read_text(tune(from_file).models.at(0));
  EXPECT_EQ(read_text(tune(from_memory).models.at(0)), expected);
  EXPECT_EQ(read_text(tune(tuning("callback")).models.at(0)), expected);

  samples.back() = own_sample(kOwnSamples);
  from_memory.data.source = in_memory(samples);
  EXPECT_THAT(refusal([&] { tune(from_memory); }), ::testing::HasSubstr("--overwrite"));
}

TEST_F(Library, AnOwnScoreDrivesTheSearchAndHoldsOnNewSamples) {
  const DataSource unseen{.size = 200, .read = [](size_t i) { return own_sample(5000 + i); }};
  const auto expected = outputs_of(model, unseen);
  std::vector<size_t> sizes;
  for (const double drop : {0.002, 0.2}) {
    TuneOptions options = tuning(text("{}", drop));
    options.budget.own_score = {.measure = closeness_score, .max_drop = drop};
    const TuneResult result = tune(options);
    ASSERT_EQ(result.failure, "");
    const auto actual = outputs_of(result.models.at(0), unseen);
    double lost = 0;
    for (size_t i = 0; i < actual.size() * 16; ++i)
      lost += std::abs(actual[i / 16][i % 16] - expected[i / 16][i % 16]) / (16 * 200);
    EXPECT_LT(lost, drop);
    const Json fidelity = parse_json(result.json).at("picks").at("smallest").at("fidelity");
    EXPECT_NEAR(fidelity.at("own_score_drop").at("estimate"), lost, 0.2 * lost);
    sizes.push_back(fs::file_size(result.models.at(0)));
    EXPECT_EQ(report({.paths = {options.output}}).failure, "");
  }
  EXPECT_LT(sizes[1], sizes[0]);
}

TEST_F(Library, TuneReturnsItsPicks) {
  TuneOptions options = tuning("run");
  options.budget.min_sqnr = 20;
  const TuneResult result = tune(options);
  EXPECT_EQ(result.outcome, Outcome::kDone);
  EXPECT_EQ(result.version, version());
  EXPECT_THAT(result.budget.limits, ElementsAre(::testing::Pair("min_sqnr", 20)));
  const results::PickedModel& pick = result.picks["smallest"];
  EXPECT_THAT(result.models, ElementsAre(pick.path));
  EXPECT_EQ(fs::file_size(pick.path), pick.bytes);
  EXPECT_GT(pick.fidelity.value_or(results::Fidelity()).intervals["sqnr_db"].estimate, 20);
  EXPECT_EQ(result.json, read_text(options.output / "run.json"));
  EXPECT_EQ(result.json, to_text(reporting::json_of(result)));

  const ReportResult drawn = report({.paths = {options.output}});
  EXPECT_EQ(drawn.page, options.output / "report.html");
  EXPECT_EQ(drawn.runs.at(0).points.size(), result.points.size());
}

TEST_F(Library, TuneAllReturnsEachRunAndEachFailure) {
  TuneOptions options = tuning("all");
  options.model.clear();
  const TuneAllResult all = tune_all({model, folder.path() / "missing.onnx"}, options);
  EXPECT_EQ(all.outcome, Outcome::kCheckFailed);
  ASSERT_EQ(all.runs.size(), 2);
  const TuneResult first = all.runs[0].run.value_or(TuneResult());
  EXPECT_THAT(all.models, ElementsAre(first.picks["smallest"].path));
  EXPECT_FALSE(all.runs[1].run);
  EXPECT_THAT(all.runs[1].failure, ::testing::HasSubstr("missing.onnx"));
}

TEST_F(Library, TheOtherCommandsReturnWhatTheirJsonHolds) {
  const auto checked = [](auto result) {
    EXPECT_EQ(result.json, to_text(reporting::json_of(result)));
    EXPECT_EQ(result.version, version());
    EXPECT_NE(result.summary, "");
    return result;
  };
  const DataOptions data = tuning("").data;
  const InspectResult inspected = checked(inspect({.model = model}));
  EXPECT_EQ(inspected.inputs.at(0).name, "x");

  const auto quantized = checked(quantize({.model = model, .format = Format::kW8, .data = data}));
  EXPECT_THAT(quantized.models, ElementsAre(quantized.output.path));
  EXPECT_EQ(quantized.output.measured_on, results::Split::kHeldOut);
  EXPECT_EQ(quantized.layers.size(), inspected.layers.size());

  DiffOptions compared{.models = {{model}, {quantized.output.path}}, .data = data};
  compared.output = folder.path() / "diff";
  compared.budget.min_sqnr = 200;
  const DiffResult differences = checked(diff(compared));
  EXPECT_EQ(differences.outcome, Outcome::kCheckFailed);
  EXPECT_EQ(differences.comparisons.at(0).verdict, results::Verdict::kFailed);
  EXPECT_THAT(differences.files, ::testing::Contains(fs::path("report.html")));
  EXPECT_EQ(differences.json, read_text(compared.output / "diff.json"));

  const auto ran = checked(onnxtune::run({.model = model, .feed = {.data = data}}));
  EXPECT_EQ(ran.samples.size(), kOwnSamples);
  EXPECT_EQ(checked(compat({.model = model})).node_count.share, 1);
  const auto mutated = checked(mutate({.model = model, .output = folder.path() / "mutants"}));
  EXPECT_EQ(mutated.models.at(0), folder.path() / "mutants" / mutated.mutants.at(0).file);
}

TEST_F(Library, AResultStillConvertsToItsBase) {
  const Result result = inspect({.model = model});  // NOLINT(cppcoreguidelines-slicing)
  EXPECT_EQ(parse_json(result.json).at("format"), "onnxtune-inspect");
}

TEST_F(Library, AChangedScoreIsNotAnsweredFromTheJournal) {
  TuneOptions options = tuning("run");
  options.budget.own_score = {.measure = closeness_score, .max_drop = 0.05};
  ASSERT_EQ(tune(options).failure, "");
  const auto is_exact = [](const SampleOutputs& sample) {
    return floats_in(sample.outputs) == floats_in(sample.reference) ? 1.0 : 0.0;
  };
  options.budget.own_score = {.measure = is_exact, .max_drop = 0.05};
  EXPECT_THAT(tune(options).failure, ::testing::HasSubstr("score drop <= 0.05"));
}

TEST_F(Library, QuantizeDiffAndCompatTakeOwnSamples) {
  const DataOptions data = tuning("").data;
  const QuantizeResult quantized =
      quantize({.model = model, .format = Format::kInt8, .data = data});
  DiffOptions options{.models = {{model}, {quantized.models.at(0)}}, .data = data};
  for (const double drop : {0.1, 1e-5}) {
    options.budget.own_score = {.measure = closeness_score, .max_drop = drop};
    EXPECT_EQ(diff(options).outcome, drop == 0.1 ? Outcome::kDone : Outcome::kCheckFailed);
  }
  const Json checked = parse_json(compat({.model = model, .probe = true, .data = data}).json);
  EXPECT_EQ(checked.at("node_count").at("share"), 1);
}

TEST_F(Library, AnOwnScoreMayBeOfTheWholeSet) {
  // One less the root of the mean squared error, which is no mean over samples.
  OwnScore score{.max_drop = 0.02};
  score.keep = [](const SampleOutputs& sample) {
    return std::vector<double>{floats_in(sample.outputs)[0] - floats_in(sample.reference)[0]};
  };
  score.reduce = [](const std::vector<std::span<const double>>& kept) {
    double squares = 0;
    for (const std::span<const double> sample : kept) squares += sample[0] * sample[0];
    return 1 - std::sqrt(squares / static_cast<double>(kept.size()));
  };
  TuneOptions options = tuning("run");
  options.budget.own_score = score;
  const fs::path pick = tune(options).models.at(0);
  const auto expected = outputs_of(model, options.data.source);
  const auto actual = outputs_of(pick, options.data.source);
  double squares = 0;
  for (size_t i = 0; i < actual.size(); ++i) squares += std::pow(actual[i][0] - expected[i][0], 2);
  const double lost = std::sqrt(squares / static_cast<double>(actual.size()));
  EXPECT_THAT(lost, ::testing::AllOf(::testing::Gt(0.002), ::testing::Lt(0.02)));

  const DiffResult compared =
      diff({.models = {{model}, {pick}}, .data = options.data, .budget = options.budget});
  EXPECT_NEAR(compared.comparisons.at(0).intervals["own_score_drop"].estimate, lost, 1e-6);
}

TEST_F(Library, OptionsThatWouldGoUnreadAreRefused) {
  const auto expect_refused = [](const std::function<void()>& call, const char* word) {
    EXPECT_THAT(refusal(call), ::testing::HasSubstr(word));
  };
  DataOptions data = tuning("").data;
  data.holdout_data = data.source;
  expect_refused([&] { diff({.models = {{model}, {model}}, .data = data}); }, "--holdout-data");
  expect_refused([&] { compat({.model = model, .probe = true, .data = data}); }, "--holdout-data");
  expect_refused([&] { onnxtune::run({.model = model, .feed = {.data = data}}); }, "--holdout");
  data = {.images = {.bgr = true}};
  expect_refused([&] { quantize({.model = model, .format = Format::kW8, .data = data}); }, "--bgr");
  expect_refused([&] { mutate({.model = model, .output = folder.path(), .data = data}); }, "--bgr");
  expect_refused([&] { compat({.model = model, .data = data}); }, "--bgr");
  data = {.source = {.path = folder.path(), .labels = {1}}};
  expect_refused([&] { diff({.models = {{model}, {model}}, .data = data}); }, "`labels`");
  expect_refused([&] { diff({.models = {{model}}, .engines = {"ort"}, .common = {"ort"}}); },
                 "both");
  expect_refused([&] { tune_all({model}, tuning("all")); }, "`model`");
}

TEST_F(Library, RunKeepsItsSeedWhenOtherCommonOptionsAreSet) {
  const RunResult result =
      onnxtune::run({.model = model, .feed = {.shapes = {{"x", {1, 32}}}}, .common = {.jobs = 1}});
  EXPECT_EQ(parse_json(result.json).at("seed"), 42);
}

TEST_F(Library, AProbePassesOverAnUnreadableSample) {
  const auto read = [](size_t i) { return i == 0 ? throw InputError("torn") : own_sample(i); };
  const DataOptions data{.source = {.size = 3, .read = read}};
  const Json checked = parse_json(compat({.model = model, .probe = true, .data = data}).json);
  EXPECT_EQ(checked.at("node_count").at("share"), 1);
  EXPECT_THAT(checked.at("warnings").dump(), ::testing::HasSubstr("torn"));
}

TEST_F(Library, EachCallCanBeCancelled) {
  std::atomic<bool> stop = false;
  TuneOptions options = tuning("run");
  options.common.on_progress = [&](std::string_view, size_t done, size_t) {
    stop = stop || done > 2;
  };
  options.common.should_stop = [&] { return stop.load(); };
  const auto expect_stopped = [](const Result& result) {
    EXPECT_THAT(result.failure, ::testing::HasSubstr("interrupted"));
    EXPECT_EQ(result.outcome, Outcome::kStopped);
    EXPECT_TRUE(result.models.empty());
  };
  const TuneResult stopped = tune(options);
  expect_stopped(stopped);
  EXPECT_EQ(stopped.stopped, results::Stop::kInterrupt);
  const CommonOptions& common = options.common;
  expect_stopped(quantize({.model = model, .format = Format::kW8, .common = common}));
  expect_stopped(onnxtune::run({.model = model, .feed = {.data = options.data}, .common = common}));
  expect_stopped(diff({.models = {{model}, {model}}, .common = common}));
  expect_stopped(compat({.model = model, .probe = true, .common = common}));
  EXPECT_FALSE(fs::exists(folder.path() / "model_w8.onnx"));
  EXPECT_EQ(tune(tuning("run")).failure, "");
}

TEST_F(Library, BadSamplesAreNamedAndTheCallersExceptionsPassThrough) {
  TuneOptions options = tuning("run");
  options.data.source.read = [](size_t) {
    return Arrays{{"x", {{1, 32}, std::vector<float>(31)}}};
  };
  EXPECT_THAT(refusal([&] { tune(options); }), ::testing::HasSubstr("31"));
  options.data.source.read = [](size_t) -> Arrays { throw std::domain_error("mine"); };
  EXPECT_THROW(tune(options), std::domain_error);
  options = tuning("run");
  options.data.source.labels = {1, 2};
  EXPECT_THAT(refusal([&] { tune(options); }), ::testing::HasSubstr("labels"));
  options = tuning("run");
  options.budget.own_score = {.measure = [](const SampleOutputs&) { return NAN; }, .max_drop = 0.1};
  EXPECT_THAT(refusal([&] { tune(options); }), ::testing::HasSubstr("must be a number"));
}

}  // namespace
}  // namespace onnxtune::test
