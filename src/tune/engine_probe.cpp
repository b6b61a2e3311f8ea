#include "tune/engine_probe.h"

#include "base/indices.h"
#include "formats/half_nodes.h"
#include "formats/lower.h"
#include "quant/kernels.h"
#include "quant/regions.h"
#include "target/barriers.h"
#include "target/parts.h"

namespace onnxtune::tuning {
namespace {

Tensors values_in(const graph::Model& model, const std::vector<std::string>& names,
                  const EngineProbe& request) {
  if (names.empty()) return {};
  Tensors values = request.analyser.load(expose(model, names), 1)->run(request.feed);
  for (Tensor& value : values) {
    if (value.defined()) value = value.detached();
  }
  return values;
}

graph::Model quantized_model(const EngineProbe& request, exec::Executor& executor) {
  const quant::Network& network = request.analysis.network;
  formats::SearchSpace space = request.analysis.space;
  for (size_t i = 0; i < space.size(); ++i)
    space.allow_only(i, {&request.format, 1}, "it was not asked for");
  formats::HalfNodes half_nodes =
      choose_half_nodes(network, space, nullptr, request.analyser, executor);
  quant::Statistics statistics = no_statistics(network);
  const std::vector<std::string> names(std::from_range,
                                       quantizable_tensors(network, space.widest_static_plan()));
  const Tensors values = values_in(network.model, names, request);
  for (size_t i = 0; i < names.size(); ++i) {
    const auto [low, high] = quant::finite_range(values[i].values<float>());
    statistics.params[names[i]] =
        quant::QuantParams::covering(low, high, network.target->activations.symmetric);
  }
  formats::Encodings encodings = encode(network, space, std::move(statistics), executor);
  encodings.half_nodes = std::move(half_nodes);
  return for_target(lower(network, encodings, space.uniform_plan(request.format)), *network.target);
}

/// Tries stretches of the computing nodes, in an order in which each segment is one stretch.
class Prober {
 public:
  Prober(const EngineProbe& request, const target::Partition& placed, exec::Executor& executor)
      : request_(&request), executor_(&executor), quantized_(quantized_model(request, executor)) {
    order_ = indices(placed.placements.size());
    std::erase_if(order_, [&](size_t node) {
      return !request.analysis.network.device->model.computes(node);
    });
    std::ranges::stable_sort(order_, {}, [&](size_t node) {
      return std::pair(placed.placements[node].round, placed.placements[node].segment);
    });
  }

  size_t trials() const { return failures_.size(); }

  void search(const target::DeviceSegment& segment, target::Partitioner& partitioner) {
    size_t start = std::ranges::find(order_, segment.nodes.front()) - order_.begin();
    const size_t stop = start + segment.nodes.size();
    while (start < stop && fails(start, stop)) {
      const size_t end =
          start + least(stop - start, [&](size_t count) { return fails(start, start + count); });
      const size_t first =
          end - least(end - start, [&](size_t count) { return fails(end - count, end); });
      const std::string together = end - first > 1 ? text("together with the {} before it, ",
                                                          counted(end - first - 1, "node"))
                                                   : "";
      partitioner.exclude(std::span(order_).subspan(first, end - first),
                          {target::Stage::kProbe, together + failures_.at({first, end})});
      start = end;
    }
  }

 private:
  /// The least count that fails, given that `most` does. It doubles, and then halves.
  static size_t least(size_t most, const std::function<bool(size_t)>& is_failing) {
    size_t passing = 0;
    while (passing + 1 < most) {
      const size_t next = std::min(2 * passing + 1, (passing + most) / 2);
      (is_failing(next) ? most : passing) = next;
    }
    return most;
  }

  bool fails(size_t first, size_t end) {
    const auto [known, is_new] = failures_.try_emplace({first, end});
    if (is_new) known->second = failure_of(first, end);
    return !known->second.empty();
  }

  /// Empty if the engine runs the stretch, with the values that it has in the whole model.
  std::string failure_of(size_t first, size_t end) const {
    executor_->begin_stage(text("probing {}", counted(end - first, "node")), 1);
    target::PartIndex part_index;
    for (size_t i = 0; i < order_.size(); ++i)
      part_index[request_->analysis.network.model.graph.nodes[order_[i]].name] =
          (i >= first ? 1 : 0) + (i >= end ? 1 : 0);
    const std::vector<target::GraphPart> parts = target::cut(quantized_.graph, part_index);
    const auto part = std::ranges::find(parts, size_t{1}, &target::GraphPart::index);
    if (part == parts.end()) return {};  // A quantized range stands in for it.
    std::vector<std::string> names = part->inputs;
    names.append_range(part->outputs);
    const Tensors values = values_in(quantized_, names, *request_);
    // No engine can be handed a sequence, so only a longer stretch tries these nodes.
    if (!std::ranges::all_of(values, &Tensor::defined)) return {};
    const auto value_of = [&](const std::string& name) -> const Tensor& {
      return values[std::ranges::find(names, name) - names.begin()];
    };
    const graph::Model model = model_of(*part, quantized_, [&](const std::string& name) {
      return ValueInfo{name, value_of(name).type(), fixed_dims(value_of(name).shape())};
    });
    Tensors feed;
    for (const ValueInfo& input : model.graph.inputs) feed.push_back(value_of(input.name));
    const engine::Engine& engine = request_->engine;
    try {
      const std::unique_ptr<engine::Session> session = engine.load(model, 1);
      if (const std::optional<results::Assignment> taken = session->assignment()) {
        for (const results::Assignment::Node& node : taken->left) {
          if (part_index.contains(node.name))
            return text("{} leaves it to the CPU", taken->provider);
        }
      }
      session->run(feed);
      return {};
    } catch (const EngineDown& error) {
      require_answer();
      return error.what();
    } catch (const EngineError& error) {
      return error.what();
    }
  }

  /// A model is only to blame for a silence if the engine answers about another.
  void require_answer() const {
    const ValueInfo input{"x", DataType::kFloat, fixed_dims(Shape{1})};
    graph::Model trivial{.graph = {.name = "trivial", .inputs = {input}, .outputs = {input}},
                         .ir_version = quantized_.ir_version,
                         .opsets = quantized_.opsets};
    trivial.graph.outputs[0].name = "y";
    trivial.graph.nodes.push_back({"copy", "Identity", {"x"}, {"y"}});
    try {
      request_->engine.load(trivial, 1)->run({vector_tensor(std::vector{0.0F})});
    } catch (const EngineDown&) {
      throw;
    } catch (const EngineError&) {
      return;  // A refusal is an answer.
    }
  }

  const EngineProbe* request_;
  exec::Executor* executor_;
  graph::Model quantized_;
  std::vector<size_t> order_;
  std::map<std::pair<size_t, size_t>, std::string> failures_;  ///< By stretch; empty for a pass.
};

}  // namespace

size_t probe_engine(const EngineProbe& request, target::Partitioner& partitioner,
                    exec::Executor& executor) {
  const target::Partition placed = partitioner.partition();
  Prober prober(request, placed, executor);
  for (const target::DeviceSegment& segment : placed.segments) prober.search(segment, partitioner);
  return prober.trials();
}

}  // namespace onnxtune::tuning
