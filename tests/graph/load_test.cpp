#include "graph/load.h"

#include <gmock/gmock.h>

#include "graph/proto.h"
#include "graph/save.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::HasSubstr;

class Load : public testing::Test {
 protected:
  graph::ModelFile load(std::string_view bytes) const {
    write_atomically(folder.path() / "in/model.onnx", bytes);
    return graph::load_model(folder.path() / "in/model.onnx");
  }

  std::string problem(std::string_view bytes) const {
    return refusal([&] { load(bytes); });
  }

  /// The dense model, with w1 at `location`.
  static std::string with_external_weight(const std::string& location) {
    return to_proto(dense_model(),
                    [&](const std::string& name, const Tensor&, bool) {
                      return name == "w1" ? std::optional(graph::Location{location}) : std::nullopt;
                    })
        .SerializeAsString();
  }

  TempFolder folder;
};

TEST_F(Load, KeepsWhatItDoesNotUnderstand) {
  const graph::Model model = graph::parse_model_text(R"(
      <ir_version: 9, opset_import: ["": 17, "vendor": 3], producer_name: "someone",
       doc_string: "notes", metadata_props: ["labels": "cat,dog"]>
      g (float[batch, ?, 3] x, seq(float[2]) list) => (float[batch] y) <string[2] words = {"a", "b"}> {
        [odd] y = vendor.Op <names = ["p", "q"], gain = 0.5, sizes = [1, 2]> (x, list, words, )
      })");
  const std::string bytes = serialize(model);
  const graph::Model back = load(bytes).model;
  EXPECT_EQ(serialize(back), bytes);
  for (const char* kept : {"someone", "notes", "cat,dog", "vendor", "words", "names"}) {
    EXPECT_THAT(bytes, HasSubstr(kept));
  }
  EXPECT_EQ(describe(back.graph.inputs[0]), "float32 [batch, ?, 3]");
  EXPECT_TRUE(to_proto(back).graph().input(1).type().has_sequence_type());
}

TEST_F(Load, SizeIsKnownWithoutSerializing) {
  for (const graph::Model& model : {dense_model(), residual_model()}) {
    EXPECT_EQ(serialized_size(model), serialize(model).size());
  }
}

TEST_F(Load, NamesFilesThatAreNotModels) {
  EXPECT_THAT(problem(""), HasSubstr("model.onnx: the file is empty"));
  EXPECT_THAT(problem("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(problem("\n<!DOCTYPE html><html>"), HasSubstr("web page"));
  EXPECT_THAT(problem("....TFL3...."), HasSubstr("LiteRT"));
  EXPECT_THAT(refusal([&] { graph::load_model(folder.path()); }), HasSubstr("is a folder"));
  const std::string whole = serialize(dense_model());
  for (size_t size = whole.size() - 1; size > 97; size -= 97) {
    EXPECT_THAT(problem(whole.substr(0, size)), HasSubstr("cut short"));
  }
}

TEST_F(Load, ComparesShapesWithBytesBeforeAllocating) {
  onnx::ModelProto proto = to_proto(dense_model());
  proto.mutable_graph()->mutable_initializer(0)->set_dims(0, int64_t{1} << 40U);
  EXPECT_THAT(problem(proto.SerializeAsString()), HasSubstr("'b1' holds 192 bytes"));
}

TEST_F(Load, ReadsAndCountsExternalWeights) {
  const Tensor weight = dense_model().graph.constants.at("w1");
  const std::string model = with_external_weight("w.bin");
  EXPECT_THAT(problem(model), HasSubstr("w.bin is missing"));
  write_atomically(folder.path() / "in/w.bin", weight.bytes().substr(1));
  EXPECT_THAT(problem(model), HasSubstr("past the end"));

  write_atomically(folder.path() / "in/w.bin", weight.bytes());
  const graph::ModelFile file = load(model);
  EXPECT_EQ(file.model.graph.constants.at("w1").bytes(), weight.bytes());
  EXPECT_EQ(file.bytes, model.size() + weight.bytes().size());
  write_atomically(folder.path() / "in/w.bin", random_tensor(weight.shape()).bytes());
  EXPECT_NE(load(model).hash, file.hash);
}

TEST_F(Load, RefusesWeightsOutsideTheFolder) {
  write_atomically(folder.path() / "w.bin", dense_model().graph.constants.at("w1").bytes());
  for (const fs::path& location :
       {fs::path("../w.bin"), fs::path("a/../../w.bin"), folder.path() / "w.bin"}) {
    EXPECT_THAT(problem(with_external_weight(location)), HasSubstr("outside the model's folder"));
  }
}

}  // namespace
}  // namespace onnxtune::test
