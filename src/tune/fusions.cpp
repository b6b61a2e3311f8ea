#include "tune/fusions.h"

#include "eval/same_results.h"
#include "eval/timing.h"

namespace onnxtune::tuning {
namespace {

/// GELU's tanh form leaves 45 to 70 dB, where int8 leaves about 20.
constexpr double kNearlySameDb = 40;

using Feeds = std::vector<Tensors>;

/// Keeps the first two feeds of a graph, and the last.
class FeedRecorder final : public engine::Session {
 public:
  FeedRecorder(std::unique_ptr<engine::Session> session, Feeds& feeds)
      : session_(std::move(session)), feeds_(&feeds) {}

  engine::Runs repeat(const Tensors& feed, size_t count) const override {
    if (feeds_->size() == 3) feeds_->pop_back();
    feeds_->emplace_back(std::from_range, std::views::transform(feed, &Tensor::detached));
    return session_->repeat(feed, count);
  }

 private:
  std::unique_ptr<engine::Session> session_;
  Feeds* feeds_;
};

/// What each graph is fed for a sample, and what it gives. The last feed is one to time.
struct Reference {
  Feeds feeds;
  std::vector<Tensors> results;
};

/// What stands for a form of a file in the check. Where it can, it has block formats that compute
/// in float: those are as exact for this, and take a fraction of the memory.
graph::Model stand_in(const formats::Prepared& model, const formats::GraphFile& file) {
  quant::Plan plan = model.network.float_plan();
  for (size_t i = 0; i < plan.size(); ++i) {
    for (const Format format : model.space.choices(i)) {
      if (quant::is_block(format)) plan[i] = format;
    }
  }
  graph::Model built = model.build(file, plan);
  edit_each_graph(built.graph, [](graph::Graph& graph, const std::string&) {
    for (graph::Node& node : graph.nodes) node.attributes.erase("accuracy_level");
  });
  return built;
}

std::vector<Reference> references_of(const formats::Prepared& model,
                                     std::span<const formats::GraphFile> files,
                                     const pipeline::FloatModel& source, const Tensors& sample,
                                     const engine::Engine& engine) {
  std::vector<Reference> all(files.size());
  std::vector<const engine::Session*> graphs;
  const auto whole = source.session_of(files.size(), [&](size_t i) {
    std::unique_ptr<engine::Session> session = engine.load(stand_in(model, files[i]), 1);
    graphs.push_back(session.get());
    return std::make_unique<FeedRecorder>(std::move(session), all[i].feeds);
  });
  whole->run(sample);
  for (size_t i = 0; i < all.size(); ++i) {
    auto& [feeds, results] = all[i];
    results = eval::results_of(*graphs[i], feeds);
    for (const Tensors& feed : Feeds(std::from_range, feeds | std::views::take(2))) {
      const Tensors batch = eval::padded_batch(files[i].network.model.graph.inputs, feed);
      try {
        results.insert(results.begin(), eval::results_of(*graphs[i], {batch}).front());
        feeds.insert(feeds.begin(), batch);
      } catch (const EngineError&) {
        break;  // Nobody can run such a batch.
      }
    }
  }
  return all;
}

graph::Fusions without(graph::Fusions fusions, const std::string& name) {
  std::erase(fusions, name);
  return fusions;
}

/// Nothing is applied where a rule ties the graph in a loop.
graph::Fused fused_form(const graph::Model& model, const graph::Fusions& wanted) {
  try {
    return fuse(model, wanted, pipeline::evaluate_constants);
  } catch (const InputError&) {
    return {model};
  }
}

bool gives_same_results(const graph::Model& model, const Reference& reference, double least_db,
                        const engine::Engine& engine) {
  const auto is_float = [](const Tensor& result) { return is_floating(result.type()); };
  if (reference.feeds.empty() || std::ranges::none_of(reference.results.front(), is_float))
    return false;
  try {
    const auto session = engine.load(model, 1);
    for (size_t i = 0; i < reference.feeds.size(); ++i) {
      if (eval::worst_db({reference.results[i]}, {session->run(reference.feeds[i])}) < least_db)
        return false;
    }
    return true;
  } catch (const EngineDown&) {
    throw;
  } catch (const EngineError&) {
    return false;
  }
}

/// All of `fused` that are exact, or all but one, or none; and then GELU, if it is near enough.
graph::Fusions equal_fusions(const formats::Prepared& model, const formats::GraphFile& file,
                             const graph::Fused& fused, const Reference& reference,
                             const engine::Engine& engine) {
  const auto checked = [&](const graph::Fusions& wanted, double least_db) {
    const graph::Fused form =
        wanted == fused.applied ? fused : fused_form(file.network.model, wanted);
    const bool holds =
        !form.applied.empty() && gives_same_results(stand_in(model, with_model(file, form.model)),
                                                    reference, least_db, engine);
    return holds ? form.applied : graph::Fusions();
  };
  const graph::Fusions exact = without(fused.applied, graph::kGeluFusion);
  graph::Fusions equal = checked(exact, eval::kSameDb);
  for (const std::string& name : without(exact, graph::kJoinedProducts)) {
    if (equal.empty()) equal = checked(without(exact, name), eval::kSameDb);
  }
  if (exact == fused.applied) return equal;
  graph::Fusions all = equal;
  all.insert(all.begin(), graph::kGeluFusion);
  all = checked(all, kNearlySameDb);
  return all.empty() ? equal : all;
}

formats::GraphFile fused_file(const formats::GraphFile& file, const graph::Fused& known,
                              const graph::Fusions& fusions) {
  const auto before_lowering = [](const graph::Fusions& all) {
    return without(all, graph::kJoinedProducts);
  };
  if (before_lowering(known.applied) == before_lowering(fusions))
    return with_model(file, known.model, fusions);
  graph::Fused other = fused_form(file.network.model, fusions);
  return with_model(file, std::move(other.model), std::move(other.applied));
}

/// Times the model without each fusion that may be slower, and then without any.
graph::Fusions faster_fusions(const std::function<graph::Model(const graph::Fusions&)>& build,
                              graph::Fusions fusions, const Tensors& feed,
                              const engine::Engine& engine, int threads) {
  std::unique_ptr<engine::Session> best = engine.load(build(fusions), threads);
  const auto try_only = [&](graph::Fusions fewer) {
    std::unique_ptr<engine::Session> other = engine.load(build(fewer), threads);
    const eval::Latency latency = eval::measure_latency(*other, *best, feed, eval::Effort::kQuick);
    if (latency.ratio + latency.doubt() >= 1) return;
    fusions = std::move(fewer);
    best = std::move(other);
  };
  for (const std::string& name : graph::Fusions(fusions)) {
    if (graph::may_be_slower(name)) try_only(without(fusions, name));
  }
  if (!fusions.empty()) try_only({});
  return fusions;
}

formats::FusedFiles fused_files(std::span<const formats::GraphFile> files,
                                std::span<const graph::Fused> known,
                                const std::vector<graph::Fusions>& fusions) {
  if (std::ranges::all_of(fusions, &graph::Fusions::empty)) return {};
  formats::FusedFiles fused;
  for (size_t i = 0; i < files.size(); ++i)
    fused.push_back(fused_file(files[i], known[i], fusions[i]));
  return fused;
}

bool may_take(const formats::Prepared& model, bool (*is_meant)(Format)) {
  return std::ranges::any_of(quantized_formats(), [&](Format format) {
    return is_meant(format) && model.space.any_allows(format);
  });
}

bool may_fuse(const formats::Prepared& model, const engine::Engine& deployed) {
  return deployed.traits().name == "ort" && model.network.target->takes_everything() &&
         !model.network.device &&
         (may_take(model, quant::is_block) || may_take(model, quant::is_dynamic)) &&
         std::ranges::none_of(model.network.layers, &quant::Layer::is_fake_quantized);
}

}  // namespace

void choose_fusions(formats::Prepared& model, const pipeline::FloatModel& source,
                    const Preparation& request, const engine::Engine& deployed,
                    exec::Executor& executor, exec::Warnings& warnings) {
  if (!may_fuse(model, deployed)) return;
  const std::vector<formats::GraphFile> files = model.plain_files();
  const std::vector<Format> dynamic = model.space.formats_with(Arithmetic::kDynamicInteger);
  const auto for_blocks = [](const graph::Fusions& all) {
    return without(without(all, graph::kJoinedProducts), graph::kGeluFusion);
  };
  std::vector wanted = request.fusions.value_or(std::vector(
      files.size(), dynamic.empty() ? for_blocks(graph::all_fusions()) : graph::all_fusions()));
  wanted.resize(files.size());
  std::vector<graph::Fused> fused(files.size());
  executor.parallel_for(
      files.size(), [&](size_t i) { fused[i] = fused_form(files[i].network.model, wanted[i]); });
  if (std::ranges::all_of(fused, &graph::Fusions::empty, &graph::Fused::applied)) return;

  executor.begin_stage("checking fusions", 1);
  const auto choose = [&] {
    const data::Dataset* data = request.data;
    const Feeds samples =
        data ? Feeds{data->feed(data->splits().calibration.front())} : source.made_up_feeds();
    const std::vector<Reference> references =
        samples.empty() ? std::vector<Reference>(files.size())
                        : references_of(model, files, source, samples.front(), deployed);
    Json chosen;
    for (size_t i = 0; i < files.size(); ++i) {
      const graph::Fusions equal =
          equal_fusions(model, files[i], fused[i], references[i], deployed);
      const auto build = [&](const graph::Fusions& some) {
        return model.build(fused_file(files[i], fused[i], some),
                           model.space.uniform_plan(dynamic.front()));
      };
      chosen["equal"].push_back(equal);
      chosen["blocks"].push_back(for_blocks(equal));
      chosen["faster"].push_back(equal.empty() || dynamic.empty() || request.fusions
                                     ? equal
                                     : faster_fusions(build, equal, references[i].feeds.back(),
                                                      deployed, request.threads));
    }
    return chosen;
  };
  const Json chosen = executor.once(text("fusions/{}/{}", dynamic.size(), request.threads), choose);
  executor.step();
  if (may_take(model, quant::is_block))
    model.fused_blocks = fused_files(files, fused, chosen.at("blocks"));
  if (!dynamic.empty()) model.fused_dynamic = fused_files(files, fused, chosen.at("faster"));
  if (request.fusions && chosen.at("equal") != Json(wanted))
    warnings.warn("the plan's fusions could not all be checked on these samples, so it has fewer");
}

}  // namespace onnxtune::tuning
