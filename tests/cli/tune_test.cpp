#include "cli/program.h"
#include "graph/load.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Tune : public Program {
 protected:
  void SetUp() override { save(dense_model(), random_tensor({400, 32})); }

  static Arguments dense(const Arguments& more) {
    return Arguments{"tune", "model.onnx", "--data", "x.npy", "-o", "out"} + more;
  }
  static Arguments fashion(const std::string& command, const Arguments& more) {
    return Arguments{command,        example("model.onnx"),
                     "--data",       example("samples.npz"),
                     "--preprocess", "unit"} +
           more;
  }
};

TEST_F(Tune, WritesThreePicksThatTheirPlansRebuild) {
  const Json run = result_of(fashion("tune", {"-o", "out"}));
  EXPECT_EQ(run, Json::parse(contents("out/run.json")));
  EXPECT_EQ(run["format_version"], 1);
  EXPECT_EQ(run["budget"]["min_agreement"], 0.98);
  EXPECT_LT(run["picks"]["smallest"]["size_ratio"], 0.27);
  for (const std::string pick : {"smallest", "fastest", "balanced"}) {
    const Json& result = run["picks"][pick];
    EXPECT_EQ(result["bytes"], contents("out/" + pick + ".onnx").size());
    EXPECT_EQ(result["verdict"], "certified");
    EXPECT_GT(result["fidelity"]["accuracy"], 0.9);
    result_of(fashion("quantize", {"--plan", "out/" + pick + ".plan.json", "-o", "again.onnx"}));
    EXPECT_TRUE(contents("again.onnx") == contents("out/" + pick + ".onnx")) << pick;
  }
  const graph::Graph graph = graph::load_model(at("out/fastest.onnx")).model.graph;
  EXPECT_EQ(describe(graph.inputs.at(0)), "float32 [batch, 1, 28, 28]");
  EXPECT_EQ(graph.outputs.at(0).name, "logits");
}

TEST_F(Tune, SmallestDoesNotDependOnJobsOrOtherPicks) {
  const Json alone = result_of(
      fashion("tune", {"--min-sqnr", "60", "--pick", "smallest", "--jobs", "1", "-o", "a"}));
  result_of(fashion("tune", {"--min-sqnr", "60", "--jobs", "5", "-o", "b"}));
  EXPECT_GT(alone["picks"]["smallest"]["formats"].size(), 1U);
  EXPECT_TRUE(contents("a/smallest.onnx") == contents("b/smallest.onnx"));
  EXPECT_FALSE(is_file(at("a/fastest.onnx")));
}

TEST_F(Tune, KeepsEachKindOfBudget) {
  const auto fidelity = [&](const Arguments& budget) -> Json {
    return result_of(fashion("tune", Arguments{"--pick", "smallest", "-o", "out", "--overwrite"} +
                                         budget))["picks"]["smallest"]["fidelity"];
  };
  EXPECT_LE(fidelity({"--max-accuracy-drop", "0.5%"})["accuracy_drop"]["estimate"], 0.005);
  EXPECT_GE(fidelity({"--min-cosine", "0.9999995"})["cosine"]["estimate"], 0.9999995);
  EXPECT_GE(fidelity({"--min-sqnr", "62", "--confidence", "99%"})["sqnr_db"]["low"], 62);
  EXPECT_GE(fidelity({"--min-agreement", "99.5%", "--confidence", "95%"})["agreement"]["low"],
            0.995);
}

TEST_F(Tune, TheSummaryNamesTheDefaultBudget) {
  const Outcome outcome = run(dense({"--pick", "smallest"}));
  EXPECT_THAT(outcome.out, HasSubstr("SQNR >= 30 dB (the default"));
  EXPECT_THAT(outcome.out, ContainsRegex(R"(SQNR +4[0-9.]+ dB \[4[0-9.]+, 4[0-9.]+\])"));
  EXPECT_THAT(outcome.out, ContainsRegex("layers +2 fp32 +2 w8"));
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Tune, FastestComputesInFloatWhenNothingIsFaster) {
  const Outcome outcome = run(dense({"--pick", "fastest", "--formats", "w8,w16"}));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("fastest computes in float"));
}

TEST_F(Tune, UsesOnlyTheFormatsAndLayersThatItMay) {
  const Json run =
      result_of(dense({"--pick", "smallest", "--formats", "int8", "--keep-float", "y"}));
  EXPECT_EQ(run["picks"]["smallest"]["formats"], Json::parse(R"({"fp32": 1, "int8": 1})"));
}

TEST_F(Tune, ABudgetThatNothingSmallerMeetsWritesNoModel) {
  expect_error(dense({"--min-sqnr", "150"}), 1,
               "no smaller model keeps the budget (SQNR >= 150 dB)");
  EXPECT_EQ(Json::parse(contents("out/run.json"))["picks"]["smallest"]["verdict"], "failed");
}

TEST_F(Tune, TooFewSamplesFailOnlyUnderConfidence) {
  const Arguments few =
      dense({"--samples", "40", "--min-agreement", "98%", "--pick", "smallest", "--overwrite"});
  EXPECT_THAT(run(few).out, HasSubstr("at least 149 held-out samples"));
  EXPECT_EQ(run(few).status, 0);
  const Outcome strict = run(few + Arguments{"--confidence", "95%"});
  EXPECT_EQ(strict.status, 1);
  EXPECT_THAT(strict.err, HasSubstr("at least 149"));
}

TEST_F(Tune, AnotherRunInTheFolderIsKept) {
  result_of(dense({}));
  result_of(dense({}));
  const std::string before = contents("out/run.json");
  expect_error(dense({"--min-sqnr", "35"}), 2, "another budget");
  expect_error(dense({"--samples", "100"}), 2, "another data set");
  save(residual_model(), random_tensor({40, 8, 12, 12}));
  expect_error(dense({}), 2, "another model");
  EXPECT_EQ(contents("out/run.json"), before);

  result_of(dense({"--overwrite", "--pick", "smallest"}));
  EXPECT_FALSE(is_file(at("out/balanced.onnx")));
}

TEST_F(Tune, AFailedRunKeepsTheModelsOfAnEarlierOne) {
  result_of(dense({"--pick", "smallest"}));
  const std::string before = contents("out/run.json");
  expect_error(dense({"--min-sqnr", "150", "--overwrite"}), 1, "no smaller model");
  expect_error(dense({"--formats", "fp32"}), 2, "no layer is left to convert");
  EXPECT_EQ(contents("out/run.json"), before);
  write_atomically(at("out/balanced.onnx"), "mine");
  result_of(dense({"--pick", "smallest", "--overwrite"}));
  EXPECT_EQ(contents("out/balanced.onnx"), "mine");
}

TEST_F(Tune, AgreementIsOnlyReadFromAnOutputThatIsClearlyTheAnswer) {
  graph::Model model = dense_model();
  model.graph.outputs.insert(model.graph.outputs.begin(), {.name = "r", .type = DataType::kFloat});
  save(model, random_tensor({100, 32}));
  expect_error(dense({"--min-agreement", "90%"}), 2,
               "several outputs could be the class scores ('r', 'y')");
  model.graph.nodes.push_back({"soft", "Softmax", {"y"}, {"s"}});
  model.graph.nodes.push_back({"last", "Identity", {"s"}, {"p"}});
  model.graph.outputs.back().name = "p";
  save(model, random_tensor({100, 32}));
  const Json run = result_of(dense({"--pick", "smallest"}));
  EXPECT_EQ(run["scoring"]["class_output"], "p");
  EXPECT_EQ(run["budget"]["min_agreement"], 0.98);
}

TEST_F(Tune, TargetsThatAreNotClassesDoNotMakeAClassifier) {
  write_npz(at("a.npz"), {{"x", random_tensor({100, 32})}, {"y", random_tensor({100})}});
  EXPECT_EQ(result_of({"tune", "model.onnx", "--data", "a.npz", "-o", "out"})["budget"]["min_sqnr"],
            30);
}

TEST_F(Tune, AModelThatGivesNanIsNotCertified) {
  graph::Model model = dense_model();
  model.graph.nodes[1].op = "Sqrt";
  save(model, random_tensor({100, 32}));
  expect_error(dense({}), 2, "gives NaN on");
}

TEST_F(Tune, NeverWritesOverItsModel) {
  fs::rename(at("model.onnx"), at("smallest.onnx"));
  expect_error({"tune", "smallest.onnx", "--data", "x.npy", "-o", ".", "--overwrite"}, 2,
               "is an input");
}

TEST_F(Tune, LabelsNearChanceCannotCarryAnAccuracyBudget) {
  write_atomically(at("y.npy"), npy_bytes(vector_tensor(std::vector<int64_t>(400, 3))));
  expect_error(dense({"--labels", "y.npy", "--max-accuracy-drop", "1%"}), 2, "near chance");
  expect_error(dense({"--max-accuracy-drop", "1%"}), 2, "needs labels");
}

TEST_F(Tune, BadInputGetsOneLine) {
  const auto with = [](const std::string& model, const std::string& data) {
    return Arguments{"tune", model, "--data", data, "-o", "out"};
  };
  write_atomically(at("cut.onnx"), contents("model.onnx").substr(0, 500));
  write_atomically(at("wide.npy"), npy_bytes(random_tensor({10, 33})));
  write_atomically(at("images/a.png"), png_bytes(flat_image(4, 4, {1})));
  fs::create_directory(at("empty"));
  expect_error(with("gone.onnx", "x.npy"), 2, "gone.onnx: no such file");
  expect_error(with("cut.onnx", "x.npy"), 2, "cut.onnx: is damaged");
  expect_error(with("model.onnx", "empty"), 2, "empty: the folder holds no");
  expect_error(with("model.onnx", "wide.npy"), 2, "[10, 33], but input 'x' is float32 [N, 32]");
  expect_error(with(example("model.onnx"), "images"), 2, "need --preprocess");
  expect_error(dense({"--samples", "2"}), 2, "too few");
  expect_error(dense({"--keep-float", "typo"}), 2, "'typo' matches no node");
  EXPECT_FALSE(fs::exists(at("out")));
}

TEST_F(Tune, BadUsageGetsOneLine) {
  expect_error(dense({"--min-agreement", "98"}), 2, "--min-agreement: '98' needs its % sign");
  expect_error(dense({"--min-agreement", "101%"}), 2, "from 0% to 100%");
  expect_error(dense({"--min-sqnr", "nan"}), 2, "--min-sqnr");
  expect_error(dense({"--pick", "good"}), 2, "'good' is not one of smallest, fastest, balanced");
  expect_error(dense({"--jobs", "-1"}), 2, "--jobs");
  expect_error(dense({"--wat"}), 2, "--wat");
  expect_error({"tune", "model.onnx", "-o", "out"}, 2, "--data");
  expect_error({"fly"}, 2, "give a command");
  EXPECT_THAT(run({"tune", "--help"}).out, HasSubstr("--min-agreement"));
}

TEST_F(Tune, AModelThatTheEngineCannotLoadIsItsFailure) {
  save(make_model("(float[N, 32] x) => (float[N, 32] y) { y = local.Mystery(x) }"),
       random_tensor({9, 32}));
  expect_error(dense({}), 3, "local:Mystery");
}

TEST_F(Tune, MobileNetKeepsItsBudgetAtUnderAThirdOfTheSize) {
  if (shared().empty()) GTEST_SKIP() << "../shared is absent";
  const Json run = result_of({"tune", shared() / "models/mobilenet_v1_025.onnx", "--data",
                              shared() / "imagenet-val/dataset.txt", "--preprocess", "inception",
                              "--min-agreement", "95%", "--pick", "smallest", "-o", "out"});
  const Json& smallest = run["picks"]["smallest"];
  EXPECT_LE(smallest["size_ratio"], 0.30);
  EXPECT_GE(smallest["fidelity"]["agreement"]["estimate"], 0.95);
  EXPECT_GT(smallest["fidelity"]["reference_accuracy"], 0.45);
}

}  // namespace
}  // namespace onnxtune::test
