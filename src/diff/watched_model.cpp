#include "diff/watched_model.h"

#include <set>

#include "engine/engine.h"
#include "graph/interface.h"
#include "graph/libonnx.h"
#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::diffing {
namespace {

bool is_true(const Tensor& condition) {
  return condition.bytes().find_first_not_of('\0') != std::string_view::npos;
}

/// Moves the nodes and constants of one branch of `node`, an If, into `graph`; the nodes go at the
/// end. Each node is renamed to its scoped path, and each value that `graph` has seen to a new
/// name.
void inline_branch(const graph::Node& node, bool condition, graph::Graph& graph,
                   graph::Namer& values) {
  const auto body = std::ranges::find(node.bodies, condition ? "then_branch" : "else_branch",
                                      &graph::Body::attribute);
  if (body == node.bodies.end() || body->graph.outputs.size() != node.outputs.size())
    throw input_error("the If '{}' lacks a branch that gives its outputs", node.name);
  const graph::Graph& branch = body->graph;

  // The branches of other Ifs may use the same names.
  graph::Renames renames;
  for (const std::string& value : definitions(branch)) renames[value] = values.fresh(value);
  for (const auto& [name, tensor] : branch.constants) graph.constants[renames[name]] = tensor;
  for (const auto& [name, opaque] : branch.opaque_constants) {
    renames.erase(name);  // Its name is inside its encoded form.
    graph.opaque_constants[name] = opaque;
  }
  const std::string scope = scope_of("", node, *body);
  std::vector<graph::Node> nodes = branch.nodes;
  for (size_t i = 0; i < node.outputs.size(); ++i)
    nodes.push_back(
        {text("output {}", i), "Identity", {branch.outputs[i].name}, {node.outputs[i]}});
  for (graph::Node& inner : nodes) {
    inner.name = scope + inner.name;
    rename_reads(inner, renames);
    for (std::string& output : inner.outputs) {
      if (renames.contains(output)) output = renames[output];
    }
    graph.nodes.push_back(std::move(inner));
  }
}

/// Inlines the Ifs of the main graph. False if it has none.
bool inline_outer_ifs(FlatModel& flat, const Tensors& feed, const engine::Engine& engine) {
  graph::Graph& graph = flat.model.graph;
  std::vector<std::string> conditions;
  for (const graph::Node& node : graph.nodes) {
    if (node.is("If") && !std::ranges::contains(conditions, node.input(0)))
      conditions.push_back(node.input(0));
  }
  if (conditions.empty()) return false;
  graph::Model asking = expose(flat.model, conditions);
  for (ValueInfo& output : asking.graph.outputs) output.type = DataType::kBool;
  const Tensors answers = engine.load(asking, 1)->run(feed);

  graph::Namer values(graph);
  for (graph::Node& node : std::exchange(graph.nodes, {})) {
    if (!node.is("If")) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const size_t asked = std::ranges::find(conditions, node.input(0)) - conditions.begin();
    inline_branch(node, is_true(answers[asked]), graph, values);
    const std::string guard = values.fresh(node.name + ".condition");
    graph.nodes.push_back({guard, "Identity", {node.input(0)}, {guard}});
    graph.outputs.push_back({.name = guard, .type = DataType::kBool});
    flat.guards.emplace_back(guard, is_true(answers[asked]));
  }
  return true;
}

/// Names each node that came out of a function after the node that called it. The inliner keeps the
/// order, so a call ends where its last output is made.
void name_after_callers(const graph::Graph& before, FlatModel& flat) {
  auto node = flat.model.graph.nodes.begin();
  const auto end = flat.model.graph.nodes.end();
  for (const graph::Node& caller : before.nodes) {
    std::set<std::string> missing(std::from_range, caller.outputs);
    missing.erase("");
    for (; node != end && !missing.empty(); ++node) {
      for (const std::string& output : node->outputs) missing.erase(output);
      if (node->op == caller.op && node->domain == caller.domain) continue;
      node->name = text("{}/{}", caller.name, node->name);
      flat.own_names[node->name] = caller.name;
    }
  }
}

/// The input that holds the scale of the result, which its zero point follows.
std::optional<size_t> result_scale(const graph::Node& node) {
  if (node.op == "QGemm") return 7;
  if (!node.op.starts_with("QLinear")) return std::nullopt;
  if (node.op == "QLinearConcat") return 0;
  if (node.op == "QLinearWhere") return 7;
  return node.named({"QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"}) ? 6 : 3;
}

/// Inlines functions, and replaces each If by the branch that `feed` takes on `engine`.
FlatModel flatten(const graph::Model& tidy, const Tensors& feed, const engine::Engine& engine) {
  FlatModel flat{.model = inline_functions(tidy)};
  name_nodes(flat.model.graph);
  name_after_callers(tidy.graph, flat);
  lift_constants(flat.model.graph);
  prune(flat.model.graph);
  for_each_graph(flat.model.graph, [&](const graph::Graph& graph, const std::string& scope) {
    for (const graph::Node& node : graph.nodes)
      flat.own_names.emplace(scope + node.name, node.name);
  });
  while (inline_outer_ifs(flat, feed, engine)) prune(flat.model.graph);
  return flat;
}

/// Inserts a lossless DequantizeLinear and QuantizeLinear after each QLinear operator, and after
/// the nodes that only move its values, so that those results can be watched as floats.
void tap_integer_results(graph::Graph& graph) {
  graph::Namer namer(graph);
  std::unordered_map<std::string, std::pair<std::string, std::string>> parameters_of;
  for (graph::Node& node : std::exchange(graph.nodes, {})) {
    const size_t scale = result_scale(node).value_or(node.inputs.size());
    std::pair parameters{node.input(scale), node.input(scale + 1)};
    if (parameters_of.contains(node.input(0)) &&
        node.named(
            {"MaxPool", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Resize"}))
      parameters = parameters_of[node.input(0)];
    const auto& [factor, zero] = parameters;
    if (factor.empty() || zero.empty()) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    parameters_of[node.outputs[0]] = parameters;
    const std::string raw = namer.fresh(node.outputs[0] + ".raw");
    const std::string real = namer.fresh(node.outputs[0] + ".float");
    const std::string result = std::exchange(node.outputs[0], raw);
    graph.nodes.push_back(std::move(node));
    graph.nodes.push_back({raw, "DequantizeLinear", {raw, factor, zero}, {real}});
    graph.nodes.push_back({real, "QuantizeLinear", {real, factor, zero}, {result}});
  }
}

bool gives_no_tensor(const graph::Node& node) {
  return node.named({"SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert",
                     "SequenceMap", "SplitToSequence", "Optional", "ZipMap"});
}

}  // namespace

WatchedModel::WatchedModel(const MatrixCell& cell, const BridgedDataset& samples,
                           const Options& options)
    : cell_(&cell), samples_(&samples), engine_(cell.engine->instance.get()) {
  try {
    load(*engine_, options);
  } catch (const EngineError& error) {
    if (engine_->traits().stock) throw;
    refusal_ = error.what();
    static const auto stock = engine::stock_engine();
    load(*stock, options);
  }
  weights_ = std::make_unique<Weights>(*outline_);
  one_shape_ =
      samples.has_one_shape(cell.feed) && !has_data_dependent_shapes(outline_->model.graph);
}

void WatchedModel::load(const engine::Engine& engine, const Options& options) {
  const Tensors feed = samples_->feed(cell_->feed, options.sample);
  flat_ = flatten(*cell_->model->model, feed, engine);
  if (options.tap_integers) tap_integer_results(flat_.model.graph);
  std::vector<std::string> roots;
  for (const auto& [guard, value] : flat_.guards) roots.push_back(guard);
  for (const size_t output : options.outputs)
    roots.push_back(flat_.model.graph.outputs[output].name);
  outline_ = std::make_unique<Outline>(flat_.model, roots);

  std::vector<std::string> values;
  for (size_t step = 0; step < outline_->steps.size(); ++step) {
    if (!gives_no_tensor(outline_->node_of(step))) values.push_back(outline_->steps[step].value);
  }
  const graph::Model exposed = add_outputs(flat_.model, values);
  std::unordered_map<std::string, size_t> places;
  for (size_t i = 0; i < exposed.graph.outputs.size(); ++i)
    places[exposed.graph.outputs[i].name] = i;
  places_.clear();
  for (const Step& step : outline_->steps)
    places_.push_back(places.contains(step.value) ? places[step.value] : SIZE_MAX);
  session_ = engine.load(exposed, 1);
  if (!engine.traits().stock) session_->run(feed);  // Some engines refuse only when run.
}

std::string WatchedModel::own_name(const std::string& path) const {
  const auto found = flat_.own_names.find(path);
  return found == flat_.own_names.end() ? path : found->second;
}

std::optional<Trace> WatchedModel::watch(size_t sample) const {
  Trace trace{.feed = samples_->feed(cell_->feed, sample)};
  const Tensors results = session_->run(trace.feed);
  const size_t own = cell_->model->model->graph.outputs.size();
  for (size_t i = 0; i < flat_.guards.size(); ++i) {
    if (is_true(results[own + i]) != flat_.guards[i].second) return std::nullopt;
  }
  trace.outputs = as_numbers({std::from_range, std::span(results).first(own)});
  for (const size_t place : places_)
    trace.steps.push_back(place < results.size() && results[place].is_plain() ? results[place]
                                                                              : Tensor());
  return trace;
}

}  // namespace onnxtune::diffing
