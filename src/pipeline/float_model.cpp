#include "pipeline/float_model.h"

#include <algorithm>

#include "data/random_feed.h"
#include "graph/flow.h"
#include "graph/interface.h"
#include "graph/rewrite/normalize.h"
#include "graph/rewrite/widen.h"

namespace onnxtune::pipeline {

FloatModel::FloatModel(graph::ModelFile file, const InterfaceOptions& interface,
                       exec::Warnings& warnings)
    : warnings_(&warnings),
      edited_(graph::changes_interface(interface)),
      file_(std::move(file)),
      tidy_(about(name(), [&] { return edit_interface(tidy(file_.model, warnings), interface); })) {
  if (!edited_) return;
  about(name(), [&] { complete_outputs(); });
  if (interface.cut_at.empty()) return;
  std::vector<std::string> outputs;
  for (const ValueInfo& output : tidy_.graph.outputs)
    outputs.push_back(text("'{}' ({})", output.name, describe(output)));
  warnings.warn(text("@cut-at leaves the outputs ") + join_some(outputs));
}

void FloatModel::complete_outputs() {
  std::vector<ValueInfo>& outputs = tidy_.graph.outputs;
  const bool sizes_hold = std::ranges::all_of(inputs(), &ValueInfo::is_fixed) &&
                          !has_data_dependent_shapes(tidy_.graph);
  const auto is_complete = [&](const ValueInfo& output) {
    return sizes_hold ? output.is_fixed() : output.dims.has_value();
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
    if (feeds.empty() && !output.dims)
      warnings_->warn(text("the shape of the output '{}' could not be found", output.name));
  }
}

std::unique_ptr<engine::Session> FloatModel::load(const engine::Engine& engine, int threads,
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
