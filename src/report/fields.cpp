#include "report/fields.h"

#include "data/image/recipe.h"
#include "exec/team.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune {

Json text_or_null(std::string_view words) { return words.empty() ? Json() : Json(words); }

Json path_json(const fs::path& path) { return text_or_null(path.string()); }

Json interval_json(const std::optional<Interval>& interval) {
  if (!interval) return {};
  return {{"estimate", interval->estimate}, {"low", interval->low}, {"high", interval->high}};
}

Json new_record(std::string_view format, int version) {
  Json record = new_document(format, version);
  record["onnxtune"] = onnxtune::version();
  return record;
}

Json model_json(const ModelFile& file) {
  return {{"path", file.paths.front().string()}, {"hash", file.hash}, {"bytes", file.bytes}};
}

Json interface_json(const InterfaceOptions& options) {
  Json shapes = Json::object();
  for (const auto& [name, shape] : options.shapes) shapes[name] = shape;
  return {
      {"shapes", shapes}, {"outputs", options.outputs}, {"cut_at", text_or_null(options.cut_at)}};
}

Json data_json(const DataOptions& options, const Dataset& data) {
  const ImageOptions& images = options.images;
  Json preprocess;
  if (images.preprocess) {
    const ImageRecipe recipe = image_recipe(images);
    preprocess = {{"name", to_string(*images.preprocess)},
                  {"mean", images.mean.empty() ? Json() : Json(images.mean)},
                  {"std", images.deviation.empty() ? Json() : Json(images.deviation)},
                  {"bgr", images.bgr},
                  {"resize", to_string(recipe.fit.how)},
                  {"crop_share", recipe.fit.crop_share},
                  {"interpolation", to_string(recipe.filter)}};
  }
  const Splits& splits = data.splits();
  const auto distinct = [&](const Samples& samples) {
    return std::ranges::count_if(samples, [&](size_t sample) {
      const std::vector<bool> rows = data.new_rows(sample);
      return rows.empty() || std::ranges::contains(rows, true);
    });
  };
  return {{"path", path_json(options.source.path)},
          {"labels", path_json(options.labels)},
          {"calibration_data", path_json(options.calibration_data.path)},
          {"calibration_method", to_string(options.calibration_method)},
          {"holdout_data", path_json(options.holdout_data.path)},
          {"subset", or_null(options.samples)},
          {"preprocess", preprocess},
          {"random", options.random},
          {"hash", data.hash()},
          {"samples",
           {{"calibration", splits.calibration.size()},
            {"search", distinct(splits.search)},
            {"held_out", distinct(splits.held_out)}}}};
}

Json scoring_json(const Evaluator& evaluator, const Graph& graph) {
  const std::optional<size_t> output = evaluator.classifier().output;
  const std::string& problem = evaluator.label_problem();
  const Scoring& scoring = evaluator.scoring();
  Json unjudged = Json::array();
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (!std::ranges::contains(scoring.outputs, i, &Scoring::Output::index) &&
        !std::ranges::contains(scoring.ids, i))
      unjudged.push_back(graph.outputs[i].name);
  }
  return {{"outputs", graph.outputs.size()},
          {"unjudged", unjudged},
          {"class_output", output ? Json(graph.outputs[*output].name) : Json()},
          {"labels_used", evaluator.labels() == Labels::kPresent},
          {"label_problem", text_or_null(problem)}};
}

Json guards_json(const Budget& budget, const Tally& total, const Scoring& scoring,
                 std::span<const ValueInfo> outputs) {
  const Guards guards = guards_for(budget, total);
  Json list = Json::array();
  for (const Scoring::Output& output : scoring.outputs) {
    if (guards.min_sqnr && output.index != scoring.classifier)
      list.push_back({{"output", outputs[output.index].name}, {"min_sqnr", *guards.min_sqnr}});
  }
  for (const size_t output : scoring.ids) {
    if (guards.min_unchanged)
      list.push_back({{"output", outputs[output].name}, {"min_unchanged", *guards.min_unchanged}});
  }
  return list;
}

Json ranks_json(const Context& context) {
  Json ranks;
  for (const RankWork& work : context.executor.team().work()) {
    ranks.push_back({{"host", work.host},
                     {"jobs", work.jobs},
                     {"cpu_seconds", work.cpu_seconds},
                     {"bytes_sent", work.bytes_sent}});
  }
  return ranks;
}

Json machine_json(const Engine& engine, const Context& context) {
  const EngineTraits& traits = engine.traits();
  return {{"engine", traits.description},
          {"cpu", text_or_null(traits.cpu)},
          {"true_halves", traits.true_halves},
          {"jobs", context.executor.jobs()},
          {"threads", context.options.threads}};
}

Json layer_json(const Layer& layer) {
  Json excluded = Json::object();
  for (const Format format : kFormats) {
    if (!layer.can_take(format)) excluded[to_string(format)] = layer.obstacles[format];
  }
  return {{"name", layer.id},
          {"op", layer.op},
          {"shape", layer.weight.shape()},
          {"weight_bytes", layer.weight.bytes().size()},
          {"excluded", excluded}};
}

Json latency_json(const std::optional<Latency>& latency) {
  if (!latency) return {};
  return {{"ratio", latency->ratio},
          {"q1", latency->low},
          {"q3", latency->high},
          {"float_ms", latency->float_seconds * 1000}};
}

Json fidelity_json(const Fidelity& fidelity) {
  const Tally& total = fidelity.tally;
  const auto share = [&](size_t count) {
    if (!fidelity.accuracy_drop) return Json();
    return Json(static_cast<double>(count) / static_cast<double>(total.answers));
  };
  const size_t distinct = fidelity.distinct.value_or(total).samples;
  return {{"samples", distinct},
          {"near_copies", total.samples - distinct},
          {"confidence", fidelity.confidence},
          {"agreement", interval_json(fidelity.agreement)},
          {"accuracy", share(total.float_correct + total.gained - total.lost)},
          {"reference_accuracy", share(total.float_correct)},
          {"accuracy_drop", interval_json(fidelity.accuracy_drop)},
          {"kl_divergence", fidelity.agreement ? Json(total.divergence) : Json()},
          {"dissimilarity", fidelity.agreement ? Json(total.dissimilarity) : Json()},
          {"sqnr_db", interval_json(fidelity.sqnr)},
          {"worst_channel_sqnr_db",
           total.worst_channel_noise ? Json(to_db(*total.worst_channel_noise)) : Json()},
          {"cosine", interval_json(fidelity.cosine)},
          {"other_sqnr_db", interval_json(fidelity.other_sqnr)},
          {"id_agreement", interval_json(fidelity.id_agreement)},
          {"reference_own_score", fidelity.own ? Json(fidelity.own->reference) : Json()},
          {"own_score_drop", fidelity.own ? interval_json(fidelity.own->drop) : Json()}};
}

Json build_json(const Plan& plan, size_t bytes, size_t float_bytes) {
  Json formats = Json::object();
  for (const Format format : kFormats) {
    if (const auto count = std::ranges::count(plan, format); count > 0) {
      formats[to_string(format)] = count;
    }
  }
  return {{"bytes", bytes},
          {"size_ratio", static_cast<double>(bytes) / static_cast<double>(float_bytes)},
          {"formats", formats}};
}

}  // namespace onnxtune
