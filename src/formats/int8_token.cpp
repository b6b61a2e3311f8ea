// int8 products with a range for each row of the input. A loud token then costs the others nothing,
// and no result depends on the batch.

#include "formats/dynamic_weights.h"
#include "formats/lower.h"

namespace onnxtune::formats {
namespace {

constexpr float kLeastReach = 1e-20F;
constexpr int64_t kOpsetWithAxesAsInput = 18;

/// Writes the int8-token layers of one graph.
class TokenLowering {
 public:
  TokenLowering(Lowering& work, quant::Writer& writer) : work_(&work), writer_(&writer) {}

  /// ONNX Runtime makes one integer kernel of a MatMul behind two DequantizeLinear nodes.
  void write(const graph::Node& node, size_t layer) {
    const EncodedLayer& encoded = work_->encodings.of(layer, Format::kInt8Token);
    const Rows& rows = rounded(smoothed_input(node.input(0), encoded, *writer_));
    std::string codes = work_->codes.at(layer);
    if (node.attribute<int64_t>("transB", 0) != 0) codes = writer_->step("Transpose", {codes});
    const std::vector<float>& scales = encoded.weight.scales;
    const Shape shape = scales.size() == 1 ? Shape{} : Shape{std::ssize(scales)};
    const std::string weight = writer_->step(
        "DequantizeLinear",
        {codes, writer_->constant(node.name + ".s", Tensor(shape, scales)),
         writer_->constant(node.name + ".z", Tensor(shape, std::vector<int8_t>(scales.size())))});
    const std::string product = writer_->fresh(node.name + ".p");
    writer_->copy({node.name, "MatMul", {rows.within_one, weight}, {product}});
    if (node.input(2).empty()) {
      writer_->node("Mul", {product, rows.reach}, node.outputs[0]);
      return;
    }
    writer_->node("Add", {writer_->step("Mul", {product, rows.reach}), node.input(2)},
                  node.outputs[0]);
  }

 private:
  struct Rows {
    std::string reach;
    std::string within_one;
  };

  std::string of_each_row(const char* op, const std::string& input) {
    if (work_->model.opset() < kOpsetWithAxesAsInput)
      return writer_->step(op, {input}, {{"axes", Shape{-1}}});
    return writer_->step(op, {input, writer_->constant("last", vector_tensor(Shape{-1}))});
  }

  /// Found once, however many layers read the input.
  const Rows& rounded(const std::string& input) {
    Rows& rows = rounded_[input];
    if (!rows.reach.empty()) return rows;
    rows.reach = writer_->step("Max", {of_each_row("ReduceMax", input),
                                       writer_->step("Neg", {of_each_row("ReduceMin", input)}),
                                       writer_->constant("least", scalar(kLeastReach))});
    // ONNX Runtime does not reduce a negative axis of a tensor that has no rows.
    const auto index = [&](int64_t value) {
      return writer_->constant("at", vector_tensor(Shape{value}));
    };
    rows.reach = writer_->step("Slice", {rows.reach, index(0), index(1), index(-1)});
    rows.within_one = writer_->fresh(input + ".d");
    writer_->round_trip(input,
                        writer_->step("Mul", {input, writer_->step("Reciprocal", {rows.reach})}),
                        rows.within_one, {.scale = 1.0F / 127, .zero_point = 128});
    return rows;
  }

  Lowering* work_;
  quant::Writer* writer_;
  std::map<std::string, Rows> rounded_;
};

struct Int8Token : DynamicWeights {
  Int8Token() : DynamicWeights({"int8-token", 8, Arithmetic::kDynamicInteger}) {}

  std::string obstacle(const quant::WeightUse& use, const quant::Layer& layer,
                       const quant::Network& network) const override {
    const graph::Node& node = use.node;
    if (network.model.opset() < 13) return "int8-token needs opset 13";
    if (!network.target->takes_everything()) return "the target has no ranges for single rows";
    return is_unscaled_product(node) && use.layout && layer.weight.rank() == 2
               ? ""
               : text("{} has no integer kernel for single rows of this weight", node.op);
  }

  std::optional<Format> encodes_like() const override { return Format::kInt8Dynamic; }

  void lower_graph(Lowering& work) const override {
    std::map<std::string, size_t> layer_at;
    for (size_t i = 0; i < work.plan.size(); ++i) {
      for (const quant::WeightUse& use : work.network.layers[i].uses) {
        if (work.plan[i] == Format::kInt8Token && !use.looks_up) layer_at[use.path] = i;
      }
    }
    if (layer_at.empty()) return;
    edit_each_graph(work.model.graph, [&](graph::Graph& graph, const std::string& scope) {
      quant::Writer writer(graph, work.namer);
      TokenLowering lowering(work, writer);
      for (graph::Node& node : graph.nodes) {
        if (const auto layer = layer_at.find(scope + node.name); layer != layer_at.end()) {
          lowering.write(node, layer->second);
        } else {
          writer.copy(std::move(node));
        }
      }
      writer.finish();
    });
  }
};

const Schemes::Add<Int8Token> int8_token_scheme(Format::kInt8Token);

}  // namespace
}  // namespace onnxtune::formats
