#include "formats/plan_file.h"

#include <gmock/gmock.h>

#include "formats/analyse.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

quant::Plan read(const std::string& layers, const std::string& version = "1") {
  const auto [network, space] = formats::analyse(dense_model());
  return resolve(formats::parse_plan(text(R"({{"format": "onnxtune-plan", "format_version": {},
                                      "model_hash": "xxh3:0", "layers": {}, "float_nodes": ["r"]}})",
                                          version, layers)),
                 network, space);
}

TEST(PlanFile, ReadsVersionOne) {
  EXPECT_THAT(read(R"({"y": "w16", "h": "int8"})"), ElementsAre(Format::kInt8, Format::kW16));
  EXPECT_THAT(read(R"({"y": "w8"})"), ElementsAre(Format::kFp32, Format::kW8));
}

TEST(PlanFile, KeepsAnyName) {
  graph::Model model = dense_model();
  model.graph.nodes[0].name = "入力/\"a\",b:0\n";
  model.graph.nodes[2].name = "latin\xe9";
  const auto [network, space] = formats::analyse(model, {"r"});
  const quant::Plan plan{Format::kW8, Format::kInt8};
  const formats::PlanFile file =
      formats::parse_plan(formats::write_plan({network, space}, plan, "hash"));
  EXPECT_EQ(resolve(file, network, space), plan);
  EXPECT_THAT(file.float_nodes, ElementsAre("r"));
}

TEST(PlanFile, NamesWhatIsWrong) {
  EXPECT_THAT(refusal([] { read(R"({"z": "w8"})"); }), HasSubstr("no layer 'z'"));
  EXPECT_THAT(refusal([] { read(R"({"y": "int3"})"); }),
              HasSubstr("layer 'y': 'int3' is not one of"));
  EXPECT_THAT(refusal([] { read("[]"); }), HasSubstr("'layers'"));
  EXPECT_THAT(refusal([] { read("{}", "2"); }), HasSubstr("upgrade onnxtune"));
  EXPECT_THAT(refusal([] { read("{"); }), HasSubstr("not valid JSON"));
  EXPECT_THAT(refusal([] { formats::parse_plan("{}"); }), HasSubstr("not an onnxtune-plan"));
  EXPECT_THAT(refusal([] { formats::parse_plan(std::string(100'000, '[')); }), HasSubstr("nested"));
}

}  // namespace
}  // namespace onnxtune::test
