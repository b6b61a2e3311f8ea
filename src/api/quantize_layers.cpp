#include "api/quantize_layers.h"

#include "api/quantize_request.h"
#include "quant/delicate.h"
#include "quant/fusion.h"
#include "quant/half_nodes.h"
#include "quant/io_type.h"
#include "tune/reach.h"

namespace onnxtune {
namespace {

/// The plan's formats, except in the layers that the options keep in float.
Plan plan_for(PlanFile file, const Network& network, const std::set<std::string>& kept,
              const fs::path& path) {
  for (const Layer& layer : network.layers) {
    const auto is_kept = [&](const std::string& node) { return kept.contains(node); };
    // On a device, a node that is kept may take others with it.
    if (std::ranges::any_of(layer.paths, is_kept) || (layer.on_host && !kept.empty()))
      file.layers.erase(layer.id);
  }
  return about(path.string(), [&] { return resolve(file, network); });
}

/// A shipped target may have lost a format, or a layer, since the plan was made for it.
void migrate_plan(PlanFile& file, const Network& network, Context& context) {
  const Target& target = *network.target;
  if (!target.file.empty() || target.name != file.target || target.takes_everything()) return;
  std::vector<std::string> moved;
  for (const Layer& layer : network.layers) {
    const auto entry = file.layers.find(as_stored(layer.id));
    if (entry == file.layers.end() || layer.kept || layer.can_take(entry->second)) continue;
    entry->second = layer.can_take(Format::kW16) ? Format::kW16 : Format::kFp32;
    moved.push_back(text("'{}' ({})", layer.id, to_string(entry->second)));
  }
  if (moved.empty()) return;
  context.warnings.warn(text("{} does not take the plan's format for {}, which get a safer one: {}",
                             target.name, counted(moved.size(), "layer"), join_some(moved)));
}

/// Leaves each layer what it was asked to take, and what it may fall back to.
void keep_needed_formats(Network& network, const QuantizeOptions& options, const Plan& plan,
                         bool checked) {
  const std::vector<bool> gives_indices = index_nodes(network);
  for (size_t i = 0; i < network.layers.size(); ++i) {
    Layer& layer = network.layers[i];
    const Format asked = options.format ? *options.format : plan[i];
    if (options.format && !has_data(options.data) && !layer.in_body &&
        gives_indices[layer.position])
      layer.keep_in_float("its values become indices");
    if (options.format && layer.unknown_use && !has_data(options.data)) {
      for (const Format format : {Format::kW10, Format::kW8, Format::kW6, Format::kW4})
        layer.forbid(format, "without data, what its constant is used for cannot be checked");
    }
    if (options.format && !checked) {
      for (const Format format : {Format::kW6, Format::kW4})
        layer.forbid(format,
                     "so few bits must be checked, and made-up samples do not do; give --data");
    }
    // A large model has no room for formats that it is unlikely to need.
    const bool can_fall =
        options.format && (has_data(options.data) || (checked && !is_large(network.model)) ||
                           !layer.can_take(asked) || asked == Format::kFp16);
    std::vector needed{asked};
    if (can_fall) needed.push_back(Format::kW16);
    if (can_fall && asked != Format::kW16 && asked != Format::kFp16) needed.push_back(Format::kW8);
    layer.allow_only(needed);
  }
}

void check_half_interface(const std::set<std::string>& names, const Grids& grids) {
  for (const auto& [name, grid] : grids) {
    const float peak = std::max(-grid.dequantize(0), grid.dequantize(255));
    if (names.contains(name) && peak > kLargestHalf)
      throw input_error("--io-type fp16: '{}' reaches {:.2g}, and half precision ends at 65504",
                        name, peak);
  }
}

}  // namespace

Converted round_layers(const QuantizeOptions& options, const SourceModel& subject,
                       const Target& target, std::optional<PlanFile> plan_file,
                       const Evidence* evidence, Context& context) {
  const Engine& analyser = subject.analyser();
  const Dataset* data = evidence && has_data(options.data) ? &evidence->data : nullptr;
  Model model = subject.checked_normal_form(data);
  std::set<std::string> kept = nodes_to_keep(model.graph, options.keep_float, context);
  const std::set<std::string> kept_by_options = kept;
  if (plan_file) kept.insert(plan_file->float_nodes.begin(), plan_file->float_nodes.end());
  Network network =
      subject.network(std::move(model), std::move(kept), target, !options.target.split.empty());
  Conversion conversion;
  if (plan_file) {
    migrate_plan(*plan_file, network, context);
    conversion.plan = plan_for(*plan_file, network, kept_by_options, options.plan);
  } else if (evidence && !options.data.random) {
    if (data) limit_unreached_layers(network, *data, evidence->scored(), {}, analyser, context);
    limit_unjudged_layers(network, evidence->evaluator.scoring(), /*searching=*/false, context);
  }

  const auto interface =
      options.io_type ? float_interface(network.model.graph) : std::set<std::string>();
  Statistics statistics = data ? calibrate(network, *data, analyser, context,
                                           {options.data.calibration_method, interface})
                               : no_statistics(network);
  if (options.io_type == IoType::kFp16) check_half_interface(interface, statistics.grids);
  keep_needed_formats(network, options, conversion.plan, evidence != nullptr);
  choose_half_nodes(network, data, analyser, context);
  if (plan_file)
    plan_for(*plan_file, network, kept_by_options, options.plan);  // fp16 may be unsafe.
  Encodings encodings = encode(network, std::move(statistics), context);
  if (options.format) {
    forbid_unfused_int8(network, encodings, subject.engine());
    conversion = convert_all(network, encodings, *options.format);
  }
  return {std::move(network), std::move(encodings), std::move(conversion)};
}

}  // namespace onnxtune
