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
      const std::vector<bool> rows = data.example(sample).new_rows;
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

Json scoring_json(const Task& task) {
  const std::optional<size_t> output = task.classifier.output;
  Json unjudged = Json::array();
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    if (!std::ranges::contains(task.signals, i, &Signal::index) &&
        !std::ranges::contains(task.ids, i))
      unjudged.push_back(task.outputs[i].name);
  }
  return {{"outputs", task.outputs.size()},
          {"unjudged", unjudged},
          {"class_output", output ? Json(task.outputs[*output].name) : Json()},
          {"labels_used", task.labelled},
          {"label_problem", text_or_null(task.label_problem.reason)}};
}

Json guards_json(const Guards& guards, const Task& task) {
  Json list = Json::array();
  for (const Signal& signal : task.signals) {
    if (guards.min_sqnr && task.is_side_output(signal))
      list.push_back({{"output", task.outputs[signal.index].name}, {"min_sqnr", *guards.min_sqnr}});
  }
  for (const size_t output : task.ids) {
    if (guards.min_unchanged)
      list.push_back(
          {{"output", task.outputs[output].name}, {"min_unchanged", *guards.min_unchanged}});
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

Json layer_json(const Network& network, const SearchSpace& space, size_t index) {
  const Layer& layer = network.layers[index];
  Json excluded = Json::object();
  for (const Format format : quantized_formats()) {
    if (!space.allows(index, format)) excluded[to_string(format)] = space.obstacle(index, format);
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
  Json json{{"samples", fidelity.distinct.samples},
            {"near_copies", fidelity.near_copies},
            {"confidence", fidelity.confidence}};
  for (const char* name :
       {"agreement", "accuracy", "reference_accuracy", "accuracy_drop", "kl_divergence",
        "dissimilarity", "sqnr_db", "worst_channel_sqnr_db", "cosine", "other_sqnr_db",
        "id_agreement", "reference_own_score", "own_score_drop"})
    json[name] = nullptr;
  for (const auto& [name, interval] : fidelity.intervals) json[name] = interval_json(interval);
  for (const auto& [name, number] : fidelity.numbers) json[name] = number;
  return json;
}

Json build_json(const Plan& plan, size_t bytes, size_t float_bytes) {
  Json formats = Json::object();
  std::vector<Format> all = quantized_formats();
  all.insert(all.begin(), Format::kFp32);
  for (const Format format : all) {
    if (const auto count = std::ranges::count(plan, format); count > 0) {
      formats[to_string(format)] = count;
    }
  }
  return {{"bytes", bytes},
          {"size_ratio", static_cast<double>(bytes) / static_cast<double>(float_bytes)},
          {"formats", formats}};
}

}  // namespace onnxtune
