#include "api/source_model.h"

#include <ranges>
#include <set>

#include "api/find_image_config.h"
#include "base/cpu.h"
#include "data/image/image_processor.h"
#include "data/random_feed.h"
#include "engine/exact_sums.h"
#include "graph/flow.h"
#include "graph/interface.h"
#include "graph/rewrite/normalize.h"
#include "quant/device.h"

namespace onnxtune {
namespace {

constexpr size_t kCheckedSamples = 4;
/// Reordered float arithmetic stays well above this.
constexpr double kSameDb = 60;

std::vector<Tensors> results_of(const Session& session, const std::vector<Tensors>& feeds) {
  std::vector<Tensors> results;
  for (const Tensors& feed : feeds) {
    Tensors& kept = results.emplace_back();
    for (const Tensor& output : session.run(feed)) kept.push_back(output.detached());
  }
  return results;
}

double worst_db(const std::vector<Tensors>& expected, const std::vector<Tensors>& actual) {
  Scoring scoring;
  for (size_t i = 0; i < expected.front().size(); ++i) {
    if (is_floating(expected.front()[i].type())) scoring.outputs.push_back({.index = i});
  }
  Scores scores;
  for (size_t i = 0; i < expected.size(); ++i)
    scores.push_back(score(scoring, expected[i], actual[i], {}));
  return to_db(tally(scores).worst_noise);
}

ModelFile open_model(const fs::path& path, const std::optional<HubFile>& remote, Context& context) {
  if (!remote) return load_model(path);
  return load_model(fetch(*remote, context),
                    [&](const fs::path& weights) { fetch(remote->beside(weights), context); });
}

void warn_of_foreign_nodes(const Graph& whole, Context& context) {
  std::set<std::string> operators;
  for_each_graph(whole, [&](const Graph& graph, const std::string&) {
    for (const Node& node : graph.nodes) {
      if (!node.domain.empty()) operators.insert(text("{}.{}", node.domain, node.op));
    }
  });
  if (operators.empty()) return;
  context.warnings.warn("operators outside the standard set compute in float: " +
                        join_some({operators.begin(), operators.end()}));
}

}  // namespace

SourceModel::SourceModel(const fs::path& path, const InterfaceOptions& interface, Context& context,
                         std::shared_ptr<const Engine> engine)
    : context_(&context),
      remote_(HubFile::parse(path)),
      edited_(changes_interface(interface)),
      file_(open_model(path, remote_, context)),
      tidy_(about(name(),
                  [&] { return edit_interface(tidy(file_.model, context.warnings), interface); })),
      engine_(engine ? std::move(engine)
                     : make_engine({context.options.engine},
                                   {context.executor.jobs(), context.options.engine_timeout},
                                   context.warnings)) {
  about(name(), [&] { require_kind(engine_->traits(), ModelKind::kOnnx); });
  if (!edited_) return;
  about(name(), [&] { complete_outputs(); });
  if (interface.cut_at.empty()) return;
  std::vector<std::string> outputs;
  for (const ValueInfo& output : tidy_.graph.outputs)
    outputs.push_back(text("'{}' ({})", output.name, describe(output)));
  context.warnings.warn("--cut-at leaves the outputs " + join_some(outputs));
}

void SourceModel::complete_outputs() {
  std::vector<ValueInfo>& outputs = tidy_.graph.outputs;
  const auto is_fixed = [](const ValueInfo& value) {
    return value.dims && std::ranges::all_of(*value.dims, &Dim::fixed);
  };
  const bool sizes_hold =
      std::ranges::all_of(inputs(), is_fixed) && !has_data_dependent_shapes(tidy_.graph);
  const auto is_complete = [&](const ValueInfo& output) {
    return sizes_hold ? is_fixed(output) : output.dims.has_value();
  };
  if (std::ranges::all_of(outputs, is_complete)) return;

  const std::vector<Tensors> feeds = made_up_feeds();
  const Tensors results = feeds.empty() ? Tensors() : load(*analyser_, 1)->run(feeds.front());
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_complete(outputs[i]) || !results[i].defined()) continue;
    outputs[i].type = results[i].type();
    std::vector<Dim>& dims = outputs[i].dims.emplace();
    for (const int64_t size : results[i].shape()) dims.push_back({.size = sizes_hold ? size : -1});
  }
  for (const ValueInfo& output : outputs) {
    if (feeds.empty() && !output.dims)
      context_->warnings.warn(text("the shape of the output '{}' could not be found", output.name));
  }
}

DataOptions SourceModel::data_options(DataOptions options) const {
  ImageOptions& images = options.images;
  const ValueInfo* input = image_input(inputs());
  const bool takes_image = input && input->dims && input->dims->size() == 4;
  if (takes_image && !images.preprocess && images.config.empty())
    images.config = find_image_config(file_.paths.front(), remote_, *context_);
  return options;
}

std::unique_ptr<Session> SourceModel::load(const Engine& engine, int threads,
                                           Tidying tidying) const {
  const auto as_it_is = [&] { return engine.load(file_.paths.front(), threads); };
  const auto tidied = [&] { return engine.load(tidy_, threads); };
  std::string refusal;
  try {
    return edited_ || is_text_model(file_.paths.front()) ? tidied() : as_it_is();
  } catch (const EngineDown& error) {
    throw engine_error("{}: {}", name(), error.what());
  } catch (const EngineError& error) {
    refusal = error.what();
  }
  if (edited_) {
    about(name(), as_it_is);
    throw input_error("{}: loads as it is, but not with that --shape or those outputs: {}", name(),
                      refusal);
  }
  if (tidying == Tidying::kRefused) throw engine_error("{}: {}", name(), refusal);
  auto session = about(name(), tidied);
  context_->warnings.warn(text("{} had to be tidied first: {}", name(), refusal));
  return session;
}

Evaluator SourceModel::evaluator(const Session& session, const Dataset& data,
                                 const Samples& samples) const {
  return about(name(),
               [&] { return Evaluator(session, tidy_.graph.outputs, data, samples, *context_); });
}

void SourceModel::require_float() const {
  for_each_graph(tidy_.graph, [&](const Graph& graph, const std::string&) {
    const auto found = std::ranges::find_if(graph.nodes, is_quantized);
    if (found == graph.nodes.end()) return;
    throw input_error("{}: is already quantized ('{}' is a {}); start from the float model", name(),
                      found->name, found->op);
  });
}

Evaluate SourceModel::evaluate() const {
  return [this](const Model& part) -> std::optional<Tensors> {
    try {
      return analyser_->load(part, 1)->run({});
    } catch (const EngineError&) {
      return std::nullopt;  // The node stays, and fails or not when the whole model loads.
    }
  };
}

Model SourceModel::normalized() const {
  return about(name(), [&] { return normalize(tidy_, evaluate(), context_->warnings); });
}

std::vector<Tensors> SourceModel::made_up_feeds() const {
  try {
    std::vector<Tensors> feeds{random_feed(inputs(), 0, kMadeUpSize)};
    load(*analyser_, 1)->run(feeds.front());
    return feeds;
  } catch (const Error&) {
    return {};  // Many models only take inputs that make sense.
  }
}

Model SourceModel::checked_normal_form(const Dataset* data) const {
  std::vector<Tensors> feeds = data ? std::vector<Tensors>() : made_up_feeds();
  for (size_t i = 0; data && i < std::min(kCheckedSamples, data->splits().calibration.size());
       ++i) {
    feeds.push_back(data->feed(data->splits().calibration[i]));
  }
  if (feeds.empty()) return normalized();

  auto original = load(*analyser_, 1);
  const std::vector<Tensors> expected = results_of(*original, feeds);
  const double repeated = worst_db(expected, results_of(*original, feeds));
  original.reset();
  if (repeated < kExactDb) {
    context_->warnings.warn(
        text("{} is not deterministic: it matches itself to {:.0f} dB", name(), repeated));
  }
  std::string problem;
  try {
    Model model = normalized();
    const double kept = worst_db(expected, results_of(*analyser_->load(model, 1), feeds));
    if (kept >= std::min(kSameDb, repeated - 6)) return model;
    problem = text("its results changed ({:.0f} dB)", kept);
  } catch (const Error& error) {
    problem = error.what();
  }
  context_->warnings.warn(
      text("{} is used as it is, since simplifying it failed: {}", name(), problem));
  Model model = tidy_;
  lift_constants(model.graph);
  return model;
}

void SourceModel::imitate(const Target& target) {
  if (!int8_sums_saturate() || target.weights.bits < 8 || !target.weights.is_signed) return;
  analyser_ = stock_engine_with_exact_sums();
  if (!engine_->traits().stock) return;
  engine_ = analyser_;
  context_->warnings.warn(
      text("this CPU has no VNNI, so the 8-bit weights of {} can saturate on it; results are "
           "measured on a copy with the same weights in uint8, which gives the target's sums",
           target.name));
}

Network SourceModel::network(Model normalized, std::set<std::string> kept, const Target& target,
                             bool segments) const {
  Network network = about(name(), [&] {
    if (!target.takes_everything())
      return analyse_for(with_shapes_folded(std::move(normalized), evaluate()), std::move(kept),
                         target);
    return segments ? analyse_for(ShapedModel(std::move(normalized)), std::move(kept), target)
                    : analyse(std::move(normalized), std::move(kept), target);
  });
  if (network.layers.empty()) {
    const auto stores = [&](DataType type) {
      return std::ranges::contains(std::views::values(network.model.graph.constants), type,
                                   &Tensor::type);
    };
    std::string_view cause = "has no float32 weights";
    if (stores(DataType::kDouble)) cause = "has float64 weights, not float32 ones";
    if (stores(DataType::kHalf)) cause = "is already in fp16";
    throw input_error("{}: {}, so there is nothing to do; start from a float32 model", name(),
                      cause);
  }
  warn_of_foreign_nodes(network.model.graph, *context_);
  return network;
}

std::vector<fs::path> SourceModel::files_read(const Dataset* data) const {
  std::vector<fs::path> files = file_.paths;
  if (data) files.insert(files.end(), data->files().begin(), data->files().end());
  return files;
}

}  // namespace onnxtune
