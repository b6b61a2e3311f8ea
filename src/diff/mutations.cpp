#include "diff/mutations.h"

#include <cmath>
#include <ranges>

#include "base/indices.h"
#include "diff/operator_groups.h"

namespace onnxtune::diffing {
namespace {

using Ints = std::vector<int64_t>;

class Patcher {
 public:
  Patcher(const Site& site, graph::Namer& namer, Random& random)
      : site_(&site), namer_(&namer), random_(&random), node_(site.node) {}

  /// Each edit returns its description, or "" if it does not apply.
  std::optional<Patch> make(Mutation kind) && {
    patch_.description = edit(kind);
    if (patch_.description.empty()) return std::nullopt;
    patch_.nodes.insert(after_ ? patch_.nodes.begin() : patch_.nodes.end(), std::move(node_));
    return std::move(patch_);
  }

 private:
  std::string edit(Mutation kind) {
    switch (kind) {
      case Mutation::kTransposeBefore: return insert(&Patcher::transpose, false);
      case Mutation::kTransposeAfter: return insert(&Patcher::transpose, true);
      case Mutation::kStepBefore: return insert(&Patcher::step, false);
      case Mutation::kStepAfter: return insert(&Patcher::step, true);
      case Mutation::kNarrow: return insert(&Patcher::narrow, true);
      case Mutation::kAttribute: return change_attribute();
      case Mutation::kThreshold: return change_threshold();
      case Mutation::kWeights: return perturb_weights();
      default: return replace_operator(kind);
    }
  }

  template <typename T>
  T one_of(const std::vector<T>& choices) {
    return choices[random_->below(choices.size())];
  }
  std::string fresh() { return namer_->fresh(node_.name + ".fault"); }
  std::string add_constant(Tensor value) {
    return patch_.constants.emplace(fresh(), std::move(value)).first->first;
  }
  std::string add_node(std::string op, std::vector<std::string> inputs,
                       std::map<std::string, graph::Attribute> attributes = {}) {
    std::string name = fresh();
    patch_.nodes.push_back({name, std::move(op), std::move(inputs), {name}, std::move(attributes)});
    return name;
  }

  std::string replace_operator(Mutation kind) {
    const OperatorGroup* group = node_.domain.empty() ? group_of(node_.op) : nullptr;
    if (!group || group->kind != kind) return {};
    std::vector<std::string_view> others = group->operators;
    // Clip and PRelu would need more inputs.
    std::erase_if(others, [&](auto op) { return op == node_.op || op == "Clip" || op == "PRelu"; });
    if (std::ranges::contains(group->operators, "Relu")) {
      node_.inputs.resize(1);
      node_.attributes.clear();
    }
    for (const char* own : {"count_include_pad", "storage_order", "p"}) node_.attributes.erase(own);
    node_.op = one_of(others);
    return text("{} becomes {}", site_->node.op, node_.op);
  }

  std::string insert(std::string (Patcher::*add)(const ValueInfo&), bool after) {
    ValueInfo value = site_->info(after ? node_.outputs.at(0) : activation_input(*site_));
    // Inside a body, types are not known. A wrong guess makes the model invalid, and is dropped.
    if (value.type == DataType::kUndefined) value.type = DataType::kFloat;
    if (value.name.empty() || !is_floating(value.type)) return {};
    after_ = after;
    const std::string own_name = value.name;
    if (after) value.name = node_.outputs[0] = fresh();
    const std::string what = (this->*add)(value);
    if (what.empty()) return {};
    std::string& result = patch_.nodes.back().outputs[0];
    if (after) result = own_name;
    if (!after) *std::ranges::find(node_.inputs, own_name) = result;
    return text("its {} is {}", after ? "result" : "input", what);
  }

  std::string transpose(const ValueInfo& value) {
    const std::vector<Dim> dims = value.dims.value_or(std::vector<Dim>());
    std::vector<size_t> axes = indices(dims.size());
    std::erase_if(
        axes, [&](size_t axis) { return dims[axis].size == 1 || (axis == 0 && !dims[0].fixed()); });
    if (axes.size() < 2) return {};
    const size_t first = axes[random_->below(axes.size() - 1)];
    const size_t second = axes.back();
    Ints order(std::from_range, indices(dims.size()));
    std::swap(order[first], order[second]);
    const std::string swapped = add_node("Transpose", {value.name}, {{"perm", order}});
    if (!dims[first].fixed() || dims[first].size != dims[second].size)
      add_node("Reshape", {swapped, add_node("Shape", {value.name})});
    return text("transposed on axes {} and {}, and keeps its shape", first, second);
  }

  std::string step(const ValueInfo& value) {
    const auto [op, operand] = one_of<std::pair<std::string, float>>({{"Mul", 0.5F},
                                                                      {"Mul", 0.9F},
                                                                      {"Mul", 1.1F},
                                                                      {"Mul", 2.0F},
                                                                      {"Add", 0.1F},
                                                                      {"Add", -0.1F},
                                                                      {"Add", 1.0F}});
    add_node(op, {value.name, add_constant(convert(scalar(operand), value.type))});
    return text("{} by {}", op == "Mul" ? "multiplied" : "shifted", operand);
  }

  std::string narrow(const ValueInfo& value) {
    if (value.type == DataType::kHalf) return {};
    const auto type = one_of<DataType>({DataType::kHalf, DataType::kHalf, DataType::kInt32});
    const auto to = [](DataType target) {
      return std::map<std::string, graph::Attribute>{{"to", int64_t{std::to_underlying(target)}}};
    };
    add_node("Cast", {add_node("Cast", {value.name}, to(type))}, to(value.type));
    return text("cast to {} and back", to_string(type));
  }

  using Edit = std::pair<std::string, std::map<std::string, graph::Attribute>>;

  void add_window_edits(std::vector<Edit>& edits) const {
    const Ints kernel = node_.attribute("kernel_shape", Ints());
    Ints pads = node_.attribute("pads", Ints(2 * kernel.size()));
    if (kernel.empty() || pads.size() != 2 * kernel.size()) return;
    if (pads[0] > 0) {
      Ints moved = pads;
      moved[kernel.size()] += std::exchange(moved[0], 0);
      edits.push_back({text("pads become {}", base::to_string(moved)), {{"pads", moved}}});
    }
    // Both widen the window by as much as they pad, so that the result keeps its size.
    const bool dilates = node_.is("Conv");
    Ints wider = dilates ? node_.attribute("dilations", Ints(kernel.size(), 1)) : kernel;
    const int64_t growth = dilates ? kernel[0] - 1 : 2;
    if (growth == 0 || wider.empty() || node_.is("ConvTranspose")) return;
    wider[0] += dilates ? 1 : 2;
    pads[0] += growth / 2;
    pads[kernel.size()] += growth - growth / 2;
    const char* key = dilates ? "dilations" : "kernel_shape";
    edits.push_back(
        {text("{} becomes {}", key, base::to_string(wider)), {{key, wider}, {"pads", pads}}});
  }

  std::string change_attribute() {
    std::vector<Edit> edits;
    const auto set = [&](const std::string& key, const auto& value) {
      edits.push_back({text("{} becomes {}", key, value), {{key, value}}});
    };
    add_window_edits(edits);
    if (node_.op.ends_with("Normalization") &&
        !node_.named({"LpNormalization", "MeanVarianceNormalization"}))
      set("epsilon", node_.attribute("epsilon", 1e-5F) * 10 + 0.01F);
    if (node_.named({"Gemm", "Elu", "LeakyRelu", "HardSigmoid", "Selu", "Celu", "LRN"}))
      set("alpha", node_.attribute("alpha", 1.0F) / 2);
    if (node_.named({"Softmax", "LogSoftmax", "Hardmax"})) {
      const auto axis = node_.attribute<int64_t>("axis", -1);
      set("axis", axis == 0 ? 1 : axis - 1);
    }
    if (node_.is("AveragePool"))
      set("count_include_pad", 1 - node_.attribute<int64_t>("count_include_pad", 0));
    const auto other_than = [&](const char* key, const std::string& usual,
                                const std::string& other) {
      set(key, node_.attribute(key, usual) == usual ? other : usual);
    };
    if (node_.named({"Resize", "Upsample"})) other_than("mode", "nearest", "linear");
    if (node_.is("Pad")) other_than("mode", "constant", "edge");
    if (node_.is("Gelu")) other_than("approximate", "none", "tanh");
    if (edits.empty()) return {};
    const auto [description, attributes] = one_of(edits);
    for (const auto& [key, value] : attributes) node_.attributes[key] = value;
    return description;
  }

  std::string change_threshold() {
    const auto moved = [](double bound) { return bound == 0 ? 1 : bound / 2; };
    if (node_.is("Relu")) {
      node_.op = "ThresholdedRelu";
      node_.attributes["alpha"] = 0.5F;
      return "its threshold moves from 0 to 0.5";
    }
    if (!node_.named({"Clip", "ThresholdedRelu", "Max", "Min", "Equal", "Greater", "Less",
                      "GreaterOrEqual", "LessOrEqual"}))
      return {};
    for (const char* key : {"max", "min", "alpha"}) {
      if (!node_.attributes.contains(key)) continue;
      const float bound = node_.attribute(key, 0.0F);
      node_.attributes[key] = static_cast<float>(moved(bound));
      return text("its {} moves from {:g} to {:g}", key, bound, moved(bound));
    }
    for (std::string& input : std::views::reverse(node_.inputs)) {
      const Tensor* constant = site_->constant(input);
      if (!constant || constant->size() != 1 || element_size(constant->type()) == 0) continue;
      const auto bound = static_cast<double>(numbers_of(*constant)[0]);
      const double after = is_floating(constant->type()) ? moved(bound) : std::trunc(moved(bound));
      input = add_constant(convert(scalar(after), constant->type()).reshaped(constant->shape()));
      return text("its threshold moves from {:g} to {:g}", bound, after);
    }
    return {};
  }

  /// Changes a copy, since other nodes may read the same weight.
  std::string perturb_weights() {
    const auto size = [&](const std::string& input) {
      const Tensor* weight = site_->constant(input);
      return weight && is_floating(weight->type()) ? weight->size() : 0;
    };
    const auto input = std::ranges::max_element(node_.inputs, {}, size);
    if (input == node_.inputs.end() || size(*input) < 2) return {};
    const Tensor& weight = *site_->constant(*input);
    std::vector<float> values(std::from_range, convert(weight, DataType::kFloat).values<float>());
    double power = 0;
    for (const double value : values) power += value * value;
    const auto percent = one_of<double>({1, 5, 20});
    // Uniform noise within this has a deviation of that share of the weights' root mean square.
    const double reach = std::sqrt(3 * power / static_cast<double>(values.size())) * percent / 100;
    if (reach == 0 || !std::isfinite(reach)) return {};
    for (float& value : values) value += static_cast<float>(reach * (2 * random_->uniform() - 1));
    *input = add_constant(convert(Tensor(weight.shape(), std::move(values)), weight.type()));
    return text("its weights get {}% noise", percent);
  }

  const Site* site_;
  graph::Namer* namer_;
  Random* random_;
  graph::Node node_;
  Patch patch_;
  bool after_ = false;  ///< The added nodes follow the node.
};

}  // namespace

std::string activation_input(const Site& site) {
  const auto found = std::ranges::find_if(
      site.node.inputs, [&](const std::string& input) { return site.flow.is_activation(input); });
  return found == site.node.inputs.end() ? "" : *found;
}

std::optional<Patch> make_patch(Mutation kind, const Site& site, graph::Namer& namer,
                                Random& random) {
  return Patcher(site, namer, random).make(kind);
}

}  // namespace onnxtune::diffing
