#include "api/quantize_layers.h"

#include "api/quantize_request.h"
#include "api/tune_request.h"
#include "formats/defaults.h"
#include "quant/device.h"
#include "quant/io_type.h"
#include "quant/sensitive_nodes.h"

namespace onnxtune::api {
namespace {

/// The plan's formats, except in the layers that the options keep in float.
quant::Plan plan_for(formats::PlanFile file, const quant::Network& network,
                     const formats::SearchSpace& space, const std::set<std::string>& kept,
                     const fs::path& path) {
  for (const quant::Layer& layer : network.layers) {
    const auto is_kept = [&](const std::string& node) { return kept.contains(node); };
    // On a device, a node that is kept may take others with it.
    if (std::ranges::any_of(layer.paths, is_kept) || (is_on_host(layer, network) && !kept.empty()))
      file.layers.erase(layer.id);
  }
  return about(path.string(), [&] { return resolve(file, network, space); });
}

/// A shipped target may have lost a format, or a layer, since the plan was made for it.
void migrate_plan(formats::PlanFile& file, const quant::Network& network,
                  const formats::SearchSpace& space, exec::Warnings& warnings) {
  const target::Target& target = *network.target;
  if (!target.file.empty() || target.name != file.target || target.takes_everything()) return;
  std::vector<std::string> moved;
  for (size_t i = 0; i < space.size(); ++i) {
    const quant::Layer& layer = network.layers[i];
    const auto entry = file.layers.find(as_stored(layer.id));
    if (entry == file.layers.end() || layer.kept || space.allows(i, entry->second)) continue;
    entry->second =
        space.allows(i, formats::kSafestFormat) ? formats::kSafestFormat : Format::kFp32;
    moved.push_back(text("'{}' ({})", layer.id, to_string(entry->second)));
  }
  if (moved.empty()) return;
  warnings.warn(text("{} does not take the plan's format for {}, which get a safer one: {}",
                     target.name, counted(moved.size(), "layer"), join_some(moved)));
}

/// Leaves each layer what it was asked to take, and what it may fall back to.
void keep_needed_formats(const quant::Network& network, formats::SearchSpace& space,
                         const QuantizeOptions& options, const quant::Plan& asked, bool checked,
                         bool packed) {
  const bool blind = options.format && !has_data(options.data);
  const std::vector<bool> gives_indices = index_nodes(network);
  for (size_t i = 0; i < space.size(); ++i) {
    const quant::Layer& layer = network.layers[i];
    const auto forbid_below = [&](int bits, const std::string& reason) {
      space.forbid_if(
          i, [&](const FormatInfo& info) { return info.is_weight_only() && info.bits < bits; },
          reason);
    };
    const auto becomes_indices = [&](const quant::WeightUse& use) {
      return !use.in_body && gives_indices[use.position];
    };
    if (blind && !layer.learnt.defined() && std::ranges::any_of(layer.uses, becomes_indices))
      space.keep_in_float(i, "its values become indices");
    if (blind && layer.unknown_use)
      forbid_below(16, "without data, what its constant is used for cannot be checked");
    if (options.format && !checked)
      forbid_below(8,
                   text("so few bits must be checked, and made-up samples do not do; give @data"));
    // A large model has no room for formats that it is unlikely to need.
    const FormatInfo& info = info_of(asked[i]);
    const bool can_fall =
        options.format && (!blind || (checked && !is_large(network.model)) ||
                           !space.allows(i, asked[i]) || info.arithmetic == Arithmetic::kHalf);
    std::vector needed{asked[i]};
    const bool falls_packed = can_fall &&
                              (info.is_block() || (packed && info.computes_in_integers())) &&
                              space.allows(i, formats::kPackedFallback);
    if (can_fall && info.mixes_rows) needed.push_back(formats::kRowFallback);
    if (can_fall && network.fills_segments()) needed.push_back(formats::kWideFallback);
    if (falls_packed) needed.push_back(formats::kPackedFallback);
    if (can_fall && !falls_packed) needed.push_back(formats::kSafestFormat);
    if (can_fall && !falls_packed && info.bits != info_of(formats::kSafestFormat).bits)
      needed.push_back(formats::kPlainFormat);
    space.allow_only(i, needed, "it was not asked for");
  }
}

void check_half_interface(const std::set<std::string>& names,
                          const quant::ActivationParams& params) {
  for (const auto& [name, tensor] : params) {
    const float peak = std::max(-tensor.dequantize(0), tensor.dequantize(255));
    if (names.contains(name) && peak > quant::kLargestHalf)
      throw input_error("@io-type fp16: '{}' reaches {:.2g}, and half precision ends at 65504",
                        name, peak);
  }
}

}  // namespace

Converted round_layers(const QuantizeOptions& options, const SourceModel& source,
                       const pipeline::Engines& engines, const target::Target& target,
                       std::optional<formats::PlanFile> plan_file, const Evidence* evidence,
                       exec::Context& context) {
  tuning::Preparation request = preparation_for(target, options.target, options.keep_float,
                                                options.data.calibration_method, context.warnings);
  std::set<std::string> kept_by_options;
  request.keep = [&, by_options = request.keep](const graph::Graph& graph) {
    std::set<std::string> kept = kept_by_options = by_options(graph);
    if (plan_file) kept.insert_range(plan_file->float_nodes);
    return kept;
  };
  const bool packed = tuning::stays_packed(source, target, *engines.deployed);
  request.has_blocks =
      (packed && (source.driver() || quant::is_dynamic(options.format.value_or(Format::kFp32)))) ||
      (plan_file ? std::ranges::any_of(std::views::values(plan_file->layers), quant::is_block)
                 : quant::is_block(options.format.value_or(Format::kFp32)));
  request.tying.keeps_kernels =
      request.has_blocks || (options.format && info_of(*options.format).computes_in_integers());
  if (plan_file) request.tying.planned.insert_range(std::views::keys(plan_file->layers));
  const auto planned = [&](const quant::Network& network, const formats::SearchSpace& space) {
    return plan_file ? plan_for(*plan_file, network, space, kept_by_options, options.plan)
                     : quant::Plan(space.size(), options.format.value_or(Format::kFp32));
  };
  request.restrict = [&](const quant::Network& network, formats::SearchSpace& space) {
    if (plan_file) migrate_plan(*plan_file, network, space, context.warnings);
    keep_needed_formats(network, space, options, planned(network, space), evidence != nullptr,
                        packed);
  };
  if (evidence && has_data(options.data)) request.data = &evidence->data;
  if (evidence && !plan_file && !options.data.random)
    request.judging = {&evidence->evaluator.task(), evidence->scored()};
  if (plan_file && !request.fusions) request.fusions = plan_file->fusions;
  request.threads = options.common.threads;
  request.all_ranges = true;
  request.interface_ranges = options.io_type.has_value();
  request.checks_kernels = !plan_file;

  formats::Prepared model = prepare(source, request, engines, context.executor, context.warnings);
  if (options.io_type == IoType::kFp16)
    check_half_interface(quant::float_interface(model.network.model.graph), model.encodings.params);
  // A plan is checked again, since half precision may have turned out to be unsafe.
  tuning::Conversion conversion = options.format
                                      ? tuning::convert_all(model, *options.format)
                                      : tuning::Conversion{planned(model.network, model.space)};
  return {std::move(model), std::move(conversion)};
}

}  // namespace onnxtune::api
