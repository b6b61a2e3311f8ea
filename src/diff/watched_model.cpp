#include "diff/watched_model.h"

#include "graph/interface.h"

namespace onnxtune {
namespace {

bool gives_no_tensor(const Node& node) {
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
    static const auto stock = stock_engine();
    load(*stock, options);
  }
  weights_ = std::make_unique<Weights>(*outline_);
  one_shape_ =
      samples.has_one_shape(cell.feed) && !has_data_dependent_shapes(outline_->model.graph);
}

void WatchedModel::load(const Engine& engine, const Options& options) {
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
  const Model exposed = add_outputs(flat_.model, values);
  std::unordered_map<std::string, size_t> places;
  for (size_t i = 0; i < exposed.graph.outputs.size(); ++i)
    places[exposed.graph.outputs[i].name] = i;
  places_.clear();
  for (const Step& step : outline_->steps)
    places_.push_back(places.contains(step.value) ? places[step.value] : SIZE_MAX);
  session_ = engine.load(exposed, 1);
  if (!engine.traits().stock) session_->run(feed);  // Some engines refuse only then.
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

}  // namespace onnxtune
