#include <gmock/gmock.h>

#include <cmath>

#include "report/budget_text.h"
#include "report/examples.h"
#include "report/json/result_json.h"
#include "report/overview.h"
#include "report/pages.h"
#include "report/summary.h"

namespace onnxtune::reporting {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TuneResult example_run() { return result_from<TuneResult>(old_run_json()); }

TEST(Summary, OfARun) {
  EXPECT_EQ(run_summary(example_run(), "out"), R"(m.onnx: agreement >= 90%

Take smallest.onnx if an estimate will do: at 0.50x the size of the float model, it kept the budget on 50 held-out samples, but not with proof.

              float     smallest
  size        4.00 kB   2.00 kB (0.50x)
  latency     2.00 ms   2.00 ms (1.00x ±0.10)
  agreement             96.0% [88.0, 99.0]
  layers      2 fp32    1 fp32, 1 w8
  verdict               estimated

Weight-only formats shrink the file; memory use and arithmetic stay float.
estimated: the estimate is within budget, but that is not proven; --confidence asks for proof.
Measured on 50 held-out samples; each end of an interval holds with 95% confidence.
Timed on ONNX Runtime, with 1 thread.
Calibrated on 20 samples, and tried 1 plan on up to 40 others, in 3 s.
Wrote smallest.onnx and report.html to out
)");
}

TEST(Summary, OfADiff) {
  EXPECT_EQ(diff_summary(result_from<DiffResult>(diff_json_example()), ""),
            R"(Against a.onnx, on 2 samples:

           top-1   tau      KL      SQNR      largest   latency              budget
  a.onnx                                                0.50 ms [0.4, 0.6]
  b.onnx   50.0%   0.2500   0.125   12.0 dB   2                              NOT KEPT

b.onnx against a.onnx
  1 sample disagrees: s1.
  The first layer at fault is 'act' (Relu): it became Tanh. On the same input it gives 9.0 dB, for s1.
  The samples that disagree stand out most, in deviations, at act (1.5).
  In 1 pair of a sample that disagrees and one that does not, the two differ most at act (in 1).

Every run gave the same values for b.onnx.
Budget: SQNR >= 30 dB; default guard on the other outputs: 98% unchanged in 'ids'
)");
}

TEST(Summary, OfAConversionWithoutData) {
  QuantizeResult result{.model = {.path = "m.onnx", .bytes = 800}};
  result.output.path = "m_w8.onnx";
  result.output.made_up_sqnr_db = 41.2;
  EXPECT_THAT(quantize_summary(result),
              AllOf(HasSubstr("keeps 41 dB on made-up samples"), HasSubstr("Wrote m_w8.onnx\n")));
}

TEST(Summary, OfAnInspection) {
  const InspectResult result{
      .inputs = {{"x", "float32", std::vector<results::Dim>{{.symbol = "n"}, {}, {3}}}},
      .layers = {{"fc", "Gemm", {3, 2}, 24, {{"int8-dynamic", "its weight is shared"}}}}};
  EXPECT_THAT(inspect_summary(result), AllOf(HasSubstr("x   float32   [n, ?, 3]"),
                                             ContainsRegex("fc +Gemm +.3, 2. +24 B +int8 "),
                                             Not(HasSubstr("int8-dynamic"))));
}

TEST(Summary, PrintsTensorsByRow) {
  const results::Value output{
      "y", "float32", std::vector<results::Dim>(2, {2}),
      {},  {},        std::vector<results::Element>{1.0, 0.5, HUGE_VAL, -2.0}};
  EXPECT_THAT(inference_summary(RunResult{.samples = {{.outputs = {output}}}}, false),
              HasSubstr("Output 'y': float32 [2, 2]\n  [0] 1.0 0.5\n  [1] inf -2.0\n"));
}

TEST(Summary, OfMutants) {
  const results::Mutant::Run run{"ort", results::Fate::kSurvived, "", true, 0.9999, 52};
  const MutateResult result{.mutants = {{.file = "1.onnx", .node = "=n", .runs = {run}}, {}}};
  EXPECT_THAT(mutate_summary(result, "out"),
              AllOf(HasSubstr("survived (99.9%, 52.0 dB)"), HasSubstr("Wrote 2 mutants")));
  EXPECT_THAT(manifest_csv(result),
              AllOf(HasSubstr(R"("'=n","","","",false,"ort","survived",true,0.9999,52.0,)"),
                    testing::EndsWith("false,,,,,,\r\n")));
}

TEST(BudgetText, GivesEachLimitInItsUnit) {
  EXPECT_EQ(
      budget_text(results::Budget{
          .limits = {{"max_accuracy_drop", 0.01}, {"min_sqnr", 25}, {"min_cosine", 0.999}},
          .own_score = results::OwnScoreLimit{"F1", 0.02},
          .confidence = 0.9}),
      "accuracy drop <= 1%, SQNR >= 25 dB, cosine >= 0.999, F1 drop <= 0.02 at 90% confidence");
}

TEST(RunPage, HasAFileForEachFigureThatALaterReportCanRemove) {
  const Files files = draw_run(view_run(example_run(), {}));
  EXPECT_THAT(files.at("report.html"),
              AllOf(HasSubstr("class 1 → 2"), HasSubstr("base64,AAAA"), HasSubstr("few samples"),
                    Not(HasSubstr("The layers of fastest"))));
  EXPECT_THAT(
      files.at("report/smallest-layers.csv"),
      HasSubstr(R"(1,"fc2","Gemm","fp32",64,64,0.5,0.5,0.0,300.0,,31.0,"it is too small")"));
  for (const auto& [name, contents] : files)
    EXPECT_TRUE(name == "report.html" || is_figure_name(name.filename())) << name;
}

TEST(Pages, KeepTheUsersNamesAsText) {
  const std::string name = "<script>alert(1)</script>";
  TuneResult run = example_run();
  run.layers[0].name = run.command = run.failure = run.warnings[0] = run.thumbnails[0] = name;
  auto diff = result_from<DiffResult>(diff_json_example());
  diff.cells[1].name = diff.engines[0].spec = diff.comparisons[0].layers[0].name = name;
  const CompatResult compat{.target = {.name = name}, .nodes = {{.name = name, .reason = name}}};
  for (const Files& files : {draw_run(view_run(run, {})), draw_diff(diff), draw_compat(compat),
                             draw_overview({{.name = name, .problem = name}}, ".")}) {
    EXPECT_THAT(files.at("report.html"),
                AllOf(HasSubstr("&lt;script&gt;alert"), Not(HasSubstr("<script>alert"))));
  }
}

TEST(Overview, ListsRunsThatFailedToo) {
  const std::vector<ListedRun> runs{{.name = "good", .run = view_run(example_run(), {})},
                                    {.name = "bad", .problem = "it is cut short"}};
  EXPECT_THAT(overview_text(runs), AllOf(ContainsRegex("good .* 0.50x +finished"),
                                         ContainsRegex("bad +it is cut short")));
  ASSERT_EQ(reported_runs(runs).size(), 1);
  EXPECT_EQ(reported_runs(runs)[0].points.at(1).size_ratio, 0.5);
}

TEST(UnknownMetric, ReachesTheViewsOfTuneAndQuantize) {
  Json json = old_run_json();
  json["budget"]["max_word_errors"] = 0.25;
  json["picks"]["smallest"]["fidelity"]["word_errors"] = {
      {"estimate", 0.125}, {"low", 0.1}, {"high", 0.2}};
  const auto run = result_from<TuneResult>(json);
  const auto shows_it = AllOf(HasSubstr("word errors"), HasSubstr("0.12500 [0.10000, 0.20000]"));
  EXPECT_THAT(run_summary(run, "out"), AllOf(shows_it, HasSubstr("90%, word errors <= 0.25\n")));
  const Files files = draw_run(view_run(run, {}));
  EXPECT_THAT(files.at("report.html"), shows_it);
  EXPECT_THAT(files.at("report/picks.csv"),
              AllOf(HasSubstr("word_errors_high\r\n"), HasSubstr("0.125,0.1,0.2\r\n")));
  QuantizeResult converted;
  converted.output.fidelity = run.picks["smallest"].fidelity;
  EXPECT_THAT(quantize_summary(converted), shows_it);
}

TEST(UnknownMetric, IsShownByTuneWithoutALimit) {
  Json json = old_run_json();
  json["picks"]["smallest"]["fidelity"]["word_errors"] = {
      {"estimate", 0.125}, {"low", 0.1}, {"high", 0.2}};
  EXPECT_THAT(run_summary(result_from<TuneResult>(json), "out"), HasSubstr("word errors"));
}

TEST(UnknownMetric, ReachesTheViewsOfDiff) {
  auto diff = result_from<DiffResult>(diff_json_example());
  diff.comparisons[0].intervals.set("word_errors", {0.375, 0.1, 0.5});
  const auto shows_it = AllOf(HasSubstr("word errors"), HasSubstr("0.375"));
  EXPECT_THAT(diff_summary(diff, ""), shows_it);
  EXPECT_THAT(draw_diff(diff).at("report.html"), shows_it);
}

}  // namespace
}  // namespace onnxtune::reporting
