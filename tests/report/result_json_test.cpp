#include "report/json/result_json.h"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "onnxtune/onnxtune.h"
#include "report/examples.h"
#include "report/json/stored_run.h"
#include "report/pages.h"
#include "report/summary.h"

namespace onnxtune::reporting {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(ResultJson, ReadsARunOfRelease020) {
  const auto run = result_from<TuneResult>(old_run_json());
  EXPECT_EQ(run.version, "0.2.0");
  EXPECT_EQ(run.budget.limits["min_agreement"], 0.9);
  EXPECT_FALSE(run.budget.limits.contains("min_sqnr"));
  EXPECT_EQ(run.picks["smallest"].file, "smallest.onnx");
  EXPECT_EQ(run.picks["smallest"].changed_samples.at(0).top_class, 2);
  EXPECT_EQ(run.picks["fastest"].verdict, results::Verdict::kFailed);
  EXPECT_THROW(run.picks["balanced"], std::out_of_range);
  EXPECT_EQ(run.layers.at(1).excluded["int8"], "kept");
}

TEST(ResultJson, WritesARunBackWithOnlyTheNewerFieldsAdded) {
  const Json stored = old_run_json();
  const Json written = json_of(result_from<TuneResult>(stored));
  for (const Json& change : Json::diff(stored, written))
    EXPECT_EQ(change.at("op"), "add") << change;
  EXPECT_EQ(written.at("picks").at("fastest"), stored.at("picks").at("fastest"));
  EXPECT_EQ(to_text(json_of(result_from<TuneResult>(written))), to_text(written));
}

TEST(ResultJson, WritesADiffBackByteForByte) {
  EXPECT_EQ(to_text(json_of(result_from<DiffResult>(diff_json_example()))),
            to_text(diff_json_example()));
}

TEST(ResultJson, ReadsADiffFromBeforeSamplePairs) {
  Json stored = diff_json_example();
  ASSERT_EQ(stored.at("comparisons").at(0).erase("sample_pairs"), 1);
  EXPECT_TRUE(result_from<DiffResult>(stored).comparisons.at(0).sample_pairs.empty());
}

template <typename T>
void expect_round_trip(const T& result, const char* format) {
  const Json written = json_of(result);
  EXPECT_EQ(written.at("format"), format);
  EXPECT_EQ(written.at("onnxtune"), version());
  EXPECT_EQ(to_text(json_of(result_from<T>(parse_json(to_text(written))))), to_text(written));
}

TEST(ResultJson, EveryOtherResultSurvivesARoundTrip) {
  expect_round_trip(StoppedResult{.stopped = results::Stop::kTimeLimit}, "onnxtune-stopped");
  expect_round_trip(TuneAllResult{.runs = {{"a", "b", "", result_from<TuneResult>(old_run_json())},
                                           {"c", "d", "it failed"}}},
                    "onnxtune-runs");
  expect_round_trip(QuantizeResult{.data = results::Data(), .layers = {{}}}, "onnxtune-quantize");
  expect_round_trip(ReportResult{.runs = {{.objectives = {Objective::kSize}, .points = {{}}}}},
                    "onnxtune-report");
  expect_round_trip(InspectResult{.opsets = {{"z", 1}, {"a", 2}}}, "onnxtune-inspect");
  expect_round_trip(CompatResult{.nodes = {{.segment = 0}}}, "onnxtune-compat");
  expect_round_trip(RunResult{.verification = results::Verification{.checks = {{.worst = {{}}}}}},
                    "onnxtune-inference");
  expect_round_trip(MutateResult{.engines = {{}}, .mutants = {{.runs = {{}}}}}, "onnxtune-mutants");
}

TEST(ResultJson, WritesOpenSizesAndValuesThatJsonLacks) {
  const results::Value value{.name = "x",
                             .shape = std::vector<results::Dim>{{2}, {.symbol = "n"}, {}},
                             .values = std::vector<results::Element>{
                                 0.5, std::nan(""), -HUGE_VAL, true, std::int64_t{-1}, UINT64_MAX}};
  EXPECT_EQ(json_of(RunResult{.inputs = {value}}).at("inputs").at(0).dump(),
            R"({"name":"x","type":null,"shape":[2,"n",null],)"
            R"("values":[0.5,"nan","-inf",true,-1,18446744073709551615]})");
}

TEST(ResultJson, KeepsFurtherMetricsAndLimitsAfterTheReleasedOnes) {
  results::Comparison pair{.budget = results::Budget{.limits = {{"max_wer", 0.1}}}};
  pair.intervals = {{"wer", {0.2, 0.1, 0.3}}};
  pair.numbers = {{"kl_divergence", 2}};
  const Json written = json_of(
      DiffResult{.compared_models = {{}}, .engines = {{}}, .cells = {{}}, .comparisons = {pair}});
  EXPECT_THAT(written.dump(), HasSubstr(R"("latency_ratio":null,"wer":{"estimate":0.2,)"));
  EXPECT_THAT(written.dump(), HasSubstr(R"("min_cosine":null,"max_wer":0.1,)"));
  EXPECT_EQ(written.at("comparisons").at(0).at("kl_divergence"), 2);

  const results::Comparison read = result_from<DiffResult>(written).comparisons.at(0);
  EXPECT_EQ(read.intervals["wer"].high, 0.3);
  EXPECT_THAT(read.numbers, testing::ElementsAre(testing::Pair("kl_divergence", 2)));
}

TEST(ResultJson, IgnoresFieldsThatItDoesNotKnow) {
  Json run = old_run_json();
  for (const char* place : {"", "/budget", "/picks/smallest/fidelity", "/points/0"})
    run[Json::json_pointer(place)]["later"] = {{"a", {1, 2}}};
  EXPECT_EQ(json_of(result_from<TuneResult>(run)),
            json_of(result_from<TuneResult>(old_run_json())));
}

TEST(ResultJson, SaysWhatIsWrongWithADamagedRun) {
  const auto expect_refusal = [](const char* place, const Json& value, const char* message) {
    Json run = old_run_json();
    run[Json::json_pointer(place)] = value;
    EXPECT_THAT([&] { view_run(run, "run.json", {}); },
                ThrowsMessage<InputError>(HasSubstr(message)));
  };
  expect_refusal("/format_version", 2, "upgrade onnxtune");
  expect_refusal("/format", "other", "is neither a run.json");
  expect_refusal("/model", Json::object(), "is not a whole run: key 'path' not found");
  expect_refusal("/seconds", "long", "is not a whole run: type must be number");
  expect_refusal("/picks/smallest/point", 2, "has a pick that is none of its points");
  expect_refusal("/picks/smallest/verdict", "fine", "'fine' is not one of certified");
  expect_refusal("/picks/smallest/changed_samples/0/thumbnail", 1, "index 1 is out of range");
  expect_refusal("/points/1/plan/2", "w8", "index 2 is out of range");
  expect_refusal("/points/1/error", 1e300, "holds a figure that is out of range");
  expect_refusal("/picks/..~1up", old_run_json().at("picks").at("smallest"),
                 "'../up' is not one of");
}

/// Puts each of a few wrong values in the place of each value of `whole`, and counts the refusals.
int refusals_when_damaged(const Json& whole, const std::function<void(const Json&)>& draw) {
  int refusals = 0;
  const Json leaves = whole.flatten();
  for (const auto& leaf : leaves.items()) {
    for (const Json& wrong : {Json(), Json(-1)}) {
      Json damaged = whole;
      damaged[Json::json_pointer(leaf.key())] = wrong;
      try {
        draw(damaged);
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), testing::Not(HasSubstr("\n")));
        ++refusals;
      }
    }
  }
  return refusals;
}

TEST(ResultJson, ADamagedFileIsDrawnOrRefusedInOneLine) {
  const auto draw_stored_run = [](const Json& json) { draw_run(view_run(json, "run.json", {})); };
  EXPECT_GT(refusals_when_damaged(old_run_json(), draw_stored_run), 100);
  const auto draw_stored_diff = [](const Json& json) {
    const auto diff = result_from<DiffResult>(json);
    draw_diff(diff);
    diff_summary(diff, "out");
  };
  EXPECT_GT(refusals_when_damaged(diff_json_example(), draw_stored_diff), 100);
}

TEST(StoredRun, ReadsTheResultsOfSeqto) {
  Json json = parse_json(R"({"dissimilarities": [9, 1],
                             "size": {"original": "2 MB", "quantized": ["512 KB", "1 MB"]}})");
  const RunView run = view_run(json, "results/net.json", {});
  EXPECT_EQ(run.name, "net");
  EXPECT_EQ(run.ours, nullptr);
  EXPECT_EQ(run.points.at(0).bytes / run.float_bytes, 0.25);
  EXPECT_THAT(run.front, testing::ElementsAre(true, true));
  json["dissimilarities"].push_back(0);
  EXPECT_THAT([&] { view_run(json, "net.json", {}); },
              ThrowsMessage<InputError>(HasSubstr("lists 3 dissimilarities, 2 sizes")));
}

}  // namespace
}  // namespace onnxtune::reporting
