#include "pipeline/float_model.h"

#include <algorithm>

#include "base/hash.h"
#include "base/linux.h"
#include "data/random_feed.h"
#include "graph/flow.h"
#include "graph/interface.h"
#include "graph/rewrite/normalize.h"
#include "graph/rewrite/widen.h"
#include "pipeline/whole_graph.h"

namespace onnxtune::pipeline {

namespace {

/// Mapped weights leave memory once an engine has its own form of them.
void page_out_weights(graph::Model& model) {
  constexpr size_t kLeastPaged = size_t{1} << 18U;
  for (auto& [name, constant] : model.graph.constants) {
    if (constant.bytes().size() >= kLeastPaged && !constant.is_mapped())
      constant = paged_out(constant);
  }
}

}  // namespace

FloatModel::FloatModel(ModelFiles files, const InterfaceOptions& interface,
                       exec::Warnings& warnings)
    : warnings_(&warnings),
      edited_(graph::changes_interface(interface)),
      has_encoder_(files.has_encoder) {
  for (graph::ModelFile& file : files.graphs) {
    if (is_heavy(file.model)) page_out_weights(file.model);
  }
  if (files.are_parts) {
    join_graphs(std::move(files));
    return;
  }
  file_ = std::move(files.graphs.front());
  tidy_ = about(name(), [&] { return edit_interface(tidy(file_.model, warnings), interface); });
  inputs_ = tidy_.graph.inputs;
  if (!edited_) return;
  about(name(), [&] { complete_outputs(); });
  if (interface.cut_at.empty()) return;
  std::vector<std::string> outputs;
  for (const ValueInfo& output : tidy_.graph.outputs)
    outputs.push_back(text("'{}' ({})", output.name, describe(output)));
  warnings.warn(text("@cut-at leaves the outputs ") + join_some(outputs));
}

void FloatModel::join_graphs(ModelFiles files) {
  graphs_ = std::move(files.graphs);
  std::vector<graph::Model> models;
  for (graph::ModelFile& graph : graphs_) {
    file_.paths.append_range(graph.paths);
    file_.bytes += graph.bytes;
    file_.hash = hash_name(hash_bytes(file_.hash + graph.hash));
    graph.model =
        about(graph.paths.front().string(), [&] { return tidy(graph.model, *warnings_); });
    models.push_back(graph.model);
  }
  if (edited_)
    throw input_error("{}: @shape, @outputs and @cut-at are for a model of one graph", name());
  file_.model = about(name(), [&] { return whole_graph(models, has_encoder_); });
  tidy_ = about(name(), [&] { return tidy(file_.model, *warnings_); });
  inputs_ = tidy_.graph.inputs;
}

void FloatModel::drive(Greedy greedy, Driver::Decode decode) {
  GraphRoles roles{.has_encoder = has_encoder_};
  for (const graph::ModelFile& graph : graphs_)
    roles.signatures.push_back({graph.model.graph.inputs, graph.model.graph.outputs});
  if (graphs_.empty()) roles.signatures.push_back({tidy_.graph.inputs, tidy_.graph.outputs});
  inputs_ = roles.signatures.front().inputs;
  driver_ = std::make_unique<Driver>(std::move(roles), std::move(greedy), std::move(decode));
}

graph::Model FloatModel::judged_part(graph::Model model) const {
  std::vector<ValueInfo>& outputs = model.graph.outputs;
  if (driver_) outputs = {outputs.at(logits_output(outputs))};
  return model;
}

std::unique_ptr<engine::Session> FloatModel::session_of(
    size_t graphs, const std::function<std::unique_ptr<engine::Session>(size_t)>& load) const {
  if (!driver_) return load(0);
  std::vector<std::unique_ptr<engine::Session>> sessions;
  while (sessions.size() < graphs) sessions.push_back(load(sessions.size()));
  return driver_->session(std::move(sessions));
}

std::vector<graph::Model> FloatModel::normalized_graphs() const {
  std::vector<graph::Model> models;
  for (const graph::ModelFile& graph : graphs_) {
    models.push_back(about(graph.paths.front().string(),
                           [&] { return normalize(graph.model, evaluate_constants, *warnings_); }));
  }
  return models;
}

void FloatModel::complete_outputs() {
  std::vector<ValueInfo>& outputs = tidy_.graph.outputs;
  const bool sizes_hold = std::ranges::all_of(inputs(), &ValueInfo::is_fixed) &&
                          !has_data_dependent_shapes(tidy_.graph);
  const auto is_complete = [&](const ValueInfo& output) {
    return output.is_container || (sizes_hold ? output.is_fixed() : output.dims.has_value());
  };
  if (std::ranges::all_of(outputs, is_complete)) return;

  const std::vector<Tensors> feeds = made_up_feeds();
  const Tensors results =
      feeds.empty() ? Tensors() : load(*engine::stock_engine(), 1)->run(feeds.front());
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_complete(outputs[i]) || !results[i].defined()) continue;
    outputs[i].type = results[i].type();
    std::vector<Dim>& dims = outputs[i].dims.emplace();
    for (const int64_t size : results[i].shape()) dims.push_back({.size = sizes_hold ? size : -1});
  }
  for (const ValueInfo& output : outputs) {
    if (feeds.empty() && !output.dims && !output.is_container)
      warnings_->warn(text("the shape of the output '{}' could not be found", output.name));
  }
}

std::unique_ptr<engine::Session> FloatModel::load(const engine::Engine& engine, int threads,
                                                  Tidying tidying) const {
  // Loading is the peak of a run's memory, so what was freed before must not add to it.
  if (is_heavy(tidy_)) release_free_memory();
  if (graphs_.empty())
    return session_of(1, [&](size_t) { return load_graph(engine, threads, tidying); });
  if (!driver_) return about(name(), [&] { return engine.load(tidy_, threads); });
  return session_of(graphs_.size(), [&](size_t i) {
    const fs::path& path = graphs_[i].paths.front();
    return about(path.string(), [&] { return engine.load(path, threads); });
  });
}

std::unique_ptr<engine::Session> FloatModel::load_graph(const engine::Engine& engine, int threads,
                                                        Tidying tidying) const {
  const auto as_it_is = [&] { return engine.load(file_.paths.front(), threads); };
  const auto tidied = [&] { return engine.load(tidy_, threads); };
  std::string refusal;
  try {
    return edited_ || graph::is_text_model(file_.paths.front()) ? tidied() : as_it_is();
  } catch (const EngineDown& error) {
    throw engine_error("{}: {}", name(), error.what());
  } catch (const EngineError& error) {
    refusal = error.what();
  }
  const auto widened = tidying == Tidying::kAllowed
                           ? about(name(), [&] { return without_bfloat16(tidy_); })
                           : std::nullopt;
  if (widened) {
    auto session = about(name(), [&] { return engine.load(*widened, threads); });
    warnings_->warn(
        text("{} does not load in bfloat16, so its weights are run in float32", name()));
    return session;
  }
  if (edited_) {
    about(name(), as_it_is);
    throw input_error("{}: loads as it is, but not with that @shape or those outputs: {}", name(),
                      refusal);
  }
  if (tidying == Tidying::kRefused) throw engine_error("{}: {}", name(), refusal);
  auto session = about(name(), tidied);
  warnings_->warn(text("{} had to be tidied first: {}", name(), refusal));
  return session;
}

std::vector<Tensors> FloatModel::made_up_feeds() const {
  try {
    std::vector<Tensors> feeds{data::random_feed(inputs(), 0, data::kMadeUpSize)};
    load(*engine::stock_engine(), 1)->run(feeds.front());
    return feeds;
  } catch (const Error&) {
    return {};  // Many models only take inputs that make sense.
  }
}

graph::Model FloatModel::normalized() const {
  return about(name(), [&] { return normalize(tidy_, evaluate_constants, *warnings_); });
}

std::optional<Tensors> evaluate_constants(const graph::Model& part) {
  try {
    return engine::stock_engine()->load(part, 1)->run({});
  } catch (const EngineError&) {
    return std::nullopt;  // The node stays, and fails or not when the whole model loads.
  }
}

}  // namespace onnxtune::pipeline
