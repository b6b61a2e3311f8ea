#include "api/quantize_request.h"

#include <ranges>

#include "api/results/parts.h"
#include "api/tune_request.h"
#include "data/sample_options.h"
#include "formats/defaults.h"
#include "graph/rewrite/widen.h"
#include "onnxtune/onnxtune.h"
#include "quant/io_type.h"
#include "tasks/budget.h"

namespace onnxtune::api {

void check_quantize_options(const QuantizeOptions& options) {
  const bool planned = !options.plan.empty();
  if (options.format ? planned : !planned && target_name(options.target, options.common).empty())
    throw input_error("quantize needs either @to FORMAT or @plan FILE");
  tasks::validate(options.budget);
  if (tasks::is_gate(options.budget) && (!has_data(options.data) || options.data.random))
    throw input_error("a budget needs samples to be tested on; give @data");
  if (options.io_type && !options.target.split.empty())
    throw input_error("@split gives each part the target's own types, so leave out @io-type");
}

bool has_data(const DataOptions& data) {
  return !data.source.empty() || !data.calibration_data.empty() || data.random;
}

std::optional<formats::PlanFile> read_plan(const QuantizeOptions& options,
                                           const graph::ModelFile& model) {
  if (options.plan.empty()) return std::nullopt;
  const std::string contents = read_text(options.plan);
  formats::PlanFile plan =
      about(options.plan.string(), [&] { return formats::parse_plan(contents); });
  if (plan.model_hash != model.hash) {
    throw input_error("{}: is a plan for another model than {}; run tune on this one",
                      options.plan.string(), options.model.string());
  }
  return plan;
}

void check_sample_needs(const QuantizeOptions& options,
                        const std::optional<formats::PlanFile>& plan) {
  if (has_data(options.data)) return;
  data::refuse_without_samples(options.data);
  const quant::Plan asked = plan ? quant::Plan(std::from_range, std::views::values(plan->layers))
                                 : quant::Plan{options.format.value_or(Format::kFp32)};
  if (const auto needy = std::ranges::find_if(asked, quant::is_static); needy != asked.end()) {
    throw input_error(
        "{} needs samples to measure ranges on; give @data (or @random-data, for timing only), "
        "or use @to {}",
        to_string(*needy), to_string(formats::kPlainFormat));
  }
  if (options.io_type.value_or(IoType::kFp16) != IoType::kFp16)
    throw input_error("@io-type needs samples to measure ranges on; give @data");
}

target::Target target_for(const QuantizeOptions& options,
                          const std::optional<formats::PlanFile>& plan) {
  if (!plan || !options.target.name.empty()) return target_for(options.target, options.common);
  if (std::ranges::contains(shipped_targets(), plan->target))
    return target::open_target(plan->target);
  throw input_error("{}: is a plan for the target '{}'; give its file with @target",
                    options.plan.string(), plan->target);
}

void choose_format(QuantizeOptions& options, const target::Target& target) {
  if (options.plan.empty() && !options.format) options.format = target.formats.front();
  if (!options.format || target.has(*options.format)) return;
  throw input_error("@to {}: {} takes only {}", to_string(*options.format), target.name,
                    join(format_names(target.formats)));
}

void check_gain(const QuantizeOptions& options, const SourceModel& source) {
  const graph::Graph& graph = source.tidied().graph;
  if (options.io_type && quant::float_interface(graph).empty())
    throw input_error("{}: has no float32 input or output for @io-type to change", source.name());
  // Halves behind Casts are only how the weights are stored, and normalising widens them.
  if (options.format && info_of(*options.format).bits == 16 &&
      half_type(graph) == DataType::kHalf &&
      half_type(source.normalized().graph) == DataType::kHalf)
    throw input_error("{}: is already in fp16, so there is nothing to do", source.name());
}

}  // namespace onnxtune::api
