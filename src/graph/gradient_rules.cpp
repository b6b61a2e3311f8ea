#include "graph/gradient_rules.h"

#include <ranges>

namespace onnxtune::graph {
namespace {

/// One input of a node, and the gradient of one of its outputs.
class Backward {
 public:
  Backward(const Node& node, size_t input, size_t output, std::string gradient,
           BackwardWriter& writer)
      : node_(&node),
        writer_(&writer),
        slot_(input),
        output_(output),
        x_(node.inputs[input]),
        y_(node.outputs[output]),
        g_(std::move(gradient)) {}

  std::string of_arithmetic() const {
    const std::string& other = node_->input(slot_ == 0 ? 1 : 0);
    if (node_->named({"Add", "Sum", "Expand"}) || (node_->is("Sub") && slot_ == 0))
      return unbroadcast(g_);
    if (node_->is("Sub")) return unbroadcast(op("Neg", {g_}));
    if (node_->is("Mul")) return unbroadcast(op("Mul", {g_, other}));
    if (node_->is("Div") && slot_ == 0) return unbroadcast(op("Div", {g_, other}));
    if (node_->is("Div")) return unbroadcast(op("Neg", {op("Div", {op("Mul", {g_, y_}), x_})}));
    if (!node_->is("Where")) return {};
    const std::string zero = writer_->number(0);
    return unbroadcast(
        op("Where", {node_->input(0), slot_ == 1 ? g_ : zero, slot_ == 1 ? zero : g_}));
  }

  std::string of_function() const {
    if (slot_ > 0) return {};
    if (node_->is("Relu")) {
      const std::string steep = op("Mul", {y_, writer_->number(1e30F)});
      return op("Mul", {g_, op("Clip", {steep, "", writer_->number(1)})});
    }
    if (node_->is("Sqrt")) return op("Div", {g_, op("Add", {y_, y_})});
    if (!node_->named({"Abs",       "BatchNormalization",
                       "Celu",      "Clip",
                       "Cos",       "Elu",
                       "Erf",       "Exp",
                       "Gelu",      "HardSigmoid",
                       "HardSwish", "LeakyRelu",
                       "Log",       "Mish",
                       "Neg",       "PRelu",
                       "Pow",       "Reciprocal",
                       "Selu",      "Sigmoid",
                       "Sin",       "Softplus",
                       "Tanh"}))
      return {};
    // Each value is a function of one other, so a central difference gives every slope at once.
    const std::string step =
        op("Add", {op("Mul", {op("Abs", {x_}), writer_->number(1e-2F)}), writer_->number(1e-5F)});
    const std::string rise =
        op("Sub", {applied_to(op("Add", {x_, step})), applied_to(op("Sub", {x_, step}))});
    return unbroadcast(op("Div", {op("Mul", {g_, rise}), op("Add", {step, step})}));
  }

  std::string of_layer() const {
    if (node_->is("MatMul")) {
      if (rank(node_->input(0)) < 2 || rank(node_->input(1)) < 2) return {};
      Node product{.op = "FusedMatMul",
                   .inputs = node_->inputs,
                   .outputs = {""},
                   .attributes = {{slot_ == 0 ? "transB" : "transA", int64_t{1}}},
                   .domain = kRuntimeDomain};
      product.inputs[slot_] = g_;
      return unbroadcast(writer_->write(std::move(product)).front(), 2);
    }
    if (node_->is("Gemm") && slot_ == 0 && node_->attribute<int64_t>("transA", 0) == 0) {
      return op("Gemm", {g_, node_->input(1)},
                {{"transB", 1 - node_->attribute<int64_t>("transB", 0)},
                 {"alpha", node_->attribute("alpha", 1.0F)}});
    }
    if (slot_ > 0) return {};
    if (node_->is("Conv"))
      return spread_back(node_->input(1), node_->attribute<int64_t>("group", 1));
    if (!node_->is("ConvTranspose") || node_->attributes.contains("output_shape")) return {};
    std::map<std::string, Attribute> attributes = node_->attributes;
    attributes.erase("output_padding");
    return op("Conv", {g_, node_->input(1)}, attributes);
  }

  std::string of_pool() const {
    if (node_->is("MaxPool")) {
      Node pool = *node_;
      pool.outputs.resize(2);
      pool.attributes.erase("storage_order");
      return scattered(writer_->write(std::move(pool)).back());
    }
    if (!node_->is("AveragePool") || rank(x_) < 3) return {};
    const int64_t channels = shapes().of(x_).sizes()[1].number().value_or(0);
    if (channels == 0) return {};
    // A window at the edge may average fewer values, which this leaves out.
    Shape kernel = node_->attribute("kernel_shape", Shape());
    const int64_t taps = std::ranges::fold_left(kernel, 1, std::multiplies());
    kernel.insert(kernel.begin(), {channels, 1});
    const std::vector means(channels * taps, 1 / static_cast<float>(taps));
    return spread_back(writer_->constant({kernel, means}), channels);
  }

  std::string of_reduction() const {
    const auto axis = node_->attribute<int64_t>("axis", -1);
    if (node_->is("Softmax"))
      return op("Mul", {y_, op("Sub", {g_, sum(op("Mul", {g_, y_}), {axis})})});
    if (node_->is("LogSoftmax"))
      return op("Sub", {g_, op("Mul", {op("Exp", {y_}), sum(g_, {axis})})});
    if (node_->is("LayerNormalization")) return slot_ == 0 && output_ == 0 ? of_norm(axis) : "";
    if (!node_->named({"ReduceMean", "ReduceSum", "ReduceL2", "GlobalAveragePool"})) return {};
    std::string own = g_;
    if (node_->is("ReduceL2")) own = op("Div", {g_, y_});
    if (node_->named({"ReduceMean", "GlobalAveragePool"})) own = op("Mul", {g_, share(y_, x_)});
    if (node_->attribute<int64_t>("keepdims", 1) == 0) {
      const Shape axes = node_->attribute("axes", Shape());
      if (!axes.empty() || !node_->input(1).empty())
        own = op("Unsqueeze", {own, axes.empty() ? node_->input(1) : writer_->integers(axes)});
    }
    return node_->is("ReduceL2") ? op("Mul", {own, x_}) : op("Expand", {own, op("Shape", {x_})});
  }

  std::string of_move() const {
    if (node_->named({"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}))
      return op("Reshape", {g_, op("Shape", {x_})});
    if (node_->is("Transpose")) {
      const Shape order = node_->attribute("perm", Shape());
      if (order.empty()) return op("Transpose", {g_});
      Shape back(order.size());
      for (int64_t i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
      return op("Transpose", {g_}, {{"perm", back}});
    }
    if (node_->is("Concat")) {
      const std::string axis = writer_->integers({node_->attribute<int64_t>("axis", 0)});
      std::string start;
      std::string end = writer_->integers({0});
      for (const std::string& input : node_->inputs | std::views::take(slot_ + 1))
        start = std::exchange(end, op("Add", {end, op("Gather", {op("Shape", {input}), axis})}));
      return op("Slice", {g_, start, end, axis});
    }
    const bool is_nearest =
        node_->is("Resize") && node_->attribute<std::string>("mode", "nearest") == "nearest";
    if (slot_ > 0 || !(is_nearest || node_->named({"Slice", "Gather", "Split", "Pad", "Tile",
                                                   "DepthToSpace", "SpaceToDepth"})))
      return {};
    // These only choose values, so on their places they show which. Padding has place 0.
    const std::string one = writer_->number(1);
    const std::string places = op("Range", {one, op("Add", {count(x_), one}), one});
    Node choice = *node_;
    choice.inputs[0] = op("Reshape", {places, op("Shape", {x_})});
    if (choice.is("Pad") && choice.inputs.size() > 2) choice.inputs[2].clear();
    const std::string chosen = writer_->write(std::move(choice))[output_];
    const std::string at = op("Cast", {op("Sub", {chosen, one})}, cast_to(DataType::kInt64));
    return scattered(at, op("Mul", {g_, op("Clip", {chosen, "", one})}));
  }

 private:
  using Attributes = std::map<std::string, Attribute>;

  const SymbolicShapes& shapes() const { return writer_->shapes(); }
  size_t rank(const std::string& value) const { return shapes().of(value).sizes().size(); }
  static Attributes cast_to(DataType type) { return {{"to", int64_t{std::to_underlying(type)}}}; }

  std::string op(const std::string& name, std::vector<std::string> inputs,
                 Attributes attributes = {}) const {
    return writer_->step(name, std::move(inputs), std::move(attributes));
  }
  std::string sum(const std::string& value, Shape axes) const {
    return op("ReduceSum", {value, writer_->integers(std::move(axes))});
  }
  std::string count(const std::string& value) const {
    return op("Cast", {op("Size", {value})}, cast_to(DataType::kFloat));
  }
  std::string share(const std::string& part, const std::string& whole) const {
    return op("Div", {count(part), count(whole)});
  }
  std::string applied_to(const std::string& value) const {
    Node copy = *node_;
    copy.inputs[0] = value;
    return writer_->write(std::move(copy)).front();
  }

  /// Sums over the axes along which the input was repeated. The last `own` axes never are.
  std::string unbroadcast(const std::string& gradient, size_t own = 0) const {
    const std::optional<Sizes>& from = shapes().of(x_).shape;
    const std::optional<Sizes>& to = shapes().of(y_).shape;
    if (!from || !to || from->size() > to->size()) return {};
    const size_t added = to->size() - from->size();
    Shape axes;
    for (size_t axis = 0; axis + own < to->size(); ++axis) {
      if (axis < added || ((*from)[axis - added] == 1 && (*to)[axis] != 1))
        axes.push_back(static_cast<int64_t>(axis));
    }
    return axes.empty() ? gradient : op("Reshape", {sum(gradient, axes), op("Shape", {x_})});
  }

  std::string scattered(const std::string& places) const { return scattered(places, g_); }
  std::string scattered(const std::string& places, const std::string& terms) const {
    const std::string flat = writer_->integers({-1});
    const std::string zeros = op("ConstantOfShape", {op("Reshape", {op("Size", {x_}), flat})});
    const std::string sums =
        op("ScatterElements", {zeros, op("Reshape", {places, flat}), op("Reshape", {terms, flat})},
           {{"reduction", std::string("add")}});
    return op("Reshape", {sums, op("Shape", {x_})});
  }

  /// Through the windows of a convolution or a pool, to the padded input, and then without padding.
  std::string spread_back(const std::string& kernel, int64_t groups) const {
    if (rank(x_) < 3) return {};
    Attributes attributes{{"group", groups}};
    for (const char* key : {"strides", "dilations"}) {
      if (node_->attributes.contains(key)) attributes[key] = node_->attributes.at(key);
    }
    const std::string padded = op("ConvTranspose", {g_, kernel}, attributes);
    const std::string missing = op("Sub", {op("Shape", {x_}), op("Shape", {padded})});
    Shape pads = node_->attribute("pads", Shape());
    pads.resize(rank(x_) - 2);
    pads.insert(pads.begin(), {0, 0});
    std::string before = writer_->integers(pads);
    if (const auto mode = node_->attribute<std::string>("auto_pad", ""); mode.starts_with("SAME")) {
      const std::string total = op("Max", {op("Neg", {missing}), writer_->integers({0})});
      before = op("Div", {op("Add", {total, writer_->integers({mode == "SAME_LOWER" ? 1 : 0})}),
                          writer_->integers({2})});
    }
    return op("Pad", {padded, op("Concat", {op("Neg", {before}), op("Add", {missing, before})},
                                 {{"axis", int64_t{0}}})});
  }

  std::string of_norm(int64_t axis) const {
    if (axis >= 0 && rank(x_) == 0) return {};
    const Shape axes(std::from_range,
                     std::views::iota(axis < 0 ? axis : axis - static_cast<int64_t>(rank(x_)), 0));
    const auto mean = [&](const std::string& value) {
      const std::string total = sum(value, axes);
      return op("Mul", {total, share(total, value)});
    };
    const std::string centred = op("Sub", {x_, mean(x_)});
    const std::string variance = op("Add", {mean(op("Mul", {centred, centred})),
                                            writer_->number(node_->attribute("epsilon", 1e-5F))});
    const std::string own = op("Mul", {g_, node_->input(1)});
    const std::string along =
        op("Mul", {centred, op("Div", {mean(op("Mul", {own, centred})), variance})});
    return op("Div", {op("Sub", {op("Sub", {own, mean(own)}), along}), op("Sqrt", {variance})});
  }

  const Node* node_;
  BackwardWriter* writer_;
  size_t slot_;
  size_t output_;
  std::string x_;
  std::string y_;
  std::string g_;
};

}  // namespace

std::string input_gradient(const Node& node, size_t input, size_t output,
                           const std::string& gradient, BackwardWriter& writer) {
  const Backward backward(node, input, output, gradient, writer);
  for (const auto rules : {&Backward::of_arithmetic, &Backward::of_function, &Backward::of_layer,
                           &Backward::of_pool, &Backward::of_reduction, &Backward::of_move}) {
    if (std::string result = (backward.*rules)(); !result.empty()) return result;
  }
  return {};
}

}  // namespace onnxtune::graph
