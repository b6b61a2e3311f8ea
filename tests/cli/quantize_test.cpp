#include "cli/program.h"
#include "graph/load.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Quantize : public Program {
 protected:
  void SetUp() override { save(dense_model(), random_tensor({200, 32})); }

  static Arguments to(const std::string& format, const Arguments& more = {}) {
    return Arguments{"quantize", "model.onnx", "--to", format} + more;
  }
};

TEST_F(Quantize, MeasuresWhatItWrote) {
  const Json output = result_of(to("int8", {"--data", "x.npy"}))["output"];
  EXPECT_EQ(output["formats"]["int8"], 2);
  EXPECT_EQ(output["measured_on"], "held_out");
  const Tensors feed{random_tensor({500, 32}, 9)};
  const double outside = sqnr_db(test::run(dense_model(), feed)[0],
                                 engine().load(at("model_int8.onnx"), 1)->run(feed)[0]);
  EXPECT_NEAR(output["fidelity"]["sqnr_db"]["estimate"], outside, 2);
}

TEST_F(Quantize, WeightOnlyFormatsNeedNoData) {
  EXPECT_THAT(run(to("w16", {"-o", "new/half.onnx"})).out, HasSubstr("accuracy is unknown"));
  EXPECT_LT(contents("new/half.onnx").size(), contents("model.onnx").size() * 55 / 100);
  expect_error(to("int8"), 2, "int8 needs samples");
}

TEST_F(Quantize, OneSampleIsEnoughAndSaysSo) {
  EXPECT_EQ(result_of(to("int8", {"--data", "x.npy", "--samples", "1"}))["output"]["measured_on"],
            "calibration");
}

TEST_F(Quantize, NamesALayerThatFallsBack) {
  save(make_model(
           "(float[1, 8, 4, 4] x) => (float[1, 8, 6, 6] y) { [grow] y = ConvTranspose(x, w) }",
           {{"w", random_weight({8, 8, 3, 3})}}),
       random_tensor({20, 8, 4, 4}));
  EXPECT_THAT(run(to("int8", {"--data", "x.npy"})).err,
              HasSubstr("warning: 'grow' falls back to w8: ConvTranspose has no integer kernel"));
}

TEST_F(Quantize, LeavesABranchThatNoSampleTakesInFloat) {
  save(make_model(R"((float[1, 32] x) => (float[1, 32] y) <float limit = {100}> {
           top = ReduceMax <keepdims = 0> (x)
           rare = Greater(top, limit)
           y = If(rare) <then_branch = a () => (float[1, 32] p) { p = MatMul(x, w1) },
                         else_branch = b () => (float[1, 32] q) { q = MatMul(x, w2) }> })",
                  {{"w1", random_weight({32, 32}, 1)}, {"w2", random_weight({32, 32}, 2)}}),
       random_tensor({20, 32}));
  const Json record = result_of(to("w8", {"--data", "x.npy"}));
  EXPECT_EQ(record["output"]["formats"], Json::parse(R"({"fp32": 1, "w8": 1})"));
  EXPECT_THAT(record["warnings"].dump(), HasSubstr("y/then_branch/p"));
}

TEST_F(Quantize, KeepsWhatItIsToldTo) {
  EXPECT_EQ(result_of(to("w8", {"--keep-float", "h"}))["layers"][0]["format"], "fp32");
  EXPECT_EQ(result_of(to("w8", {"--keep-float-op", "Gemm"}))["output"]["formats"]["fp32"], 2);
}

TEST_F(Quantize, RefusesWhatWouldLoseOrMislead) {
  expect_error(to("w8", {"-o", "model.onnx"}), 2, "is an input");
  expect_error(to("w8", {"--data", "x.npy", "-o", "x.npy"}), 2, "is an input");
  expect_error({"quantize", "model.onnx"}, 2, "either --to FORMAT or --plan");
  write_atomically(
      at("plan.json"),
      R"({"format": "onnxtune-plan", "format_version": 1, "model_hash": "x", "layers": {}})");
  expect_error({"quantize", "model.onnx", "--plan", "plan.json"}, 2, "for another model");
  result_of(to("int8", {"--data", "x.npy"}));
  expect_error({"quantize", "model_int8.onnx", "--to", "w8"}, 2, "already quantized");
}

TEST_F(Quantize, InspectDescribesTheModel) {
  const Json record = result_of({"inspect", "model.onnx"});
  EXPECT_EQ(record["inputs"],
            Json::parse(R"([{"name": "x", "type": "float32", "shape": ["N", 32]}])"));
  EXPECT_EQ(record["opsets"]["ai.onnx"], 13);
  EXPECT_EQ(record["weight_bytes"], 4 * (48 * 32 + 48 + 48 * 16 + 16));
  EXPECT_THAT(run({"inspect", "model.onnx"}).out, ContainsRegex(R"(h +Gemm +\[48, 32\] +6.14 kB)"));
}

}  // namespace
}  // namespace onnxtune::test
