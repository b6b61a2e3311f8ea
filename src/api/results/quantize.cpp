#include "api/results/tune.h"
#include "quant/device.h"
#include "report/json/result_json.h"

namespace onnxtune::api {

QuantizeResult quantize_result(const FinishedConversion& done, const engine::Engine& engine,
                               const exec::Context& context) {
  const quant::Network& network = done.model.network;
  const quant::Plan& plan = done.conversion.plan;
  QuantizeResult result{.model = to_result(done.file),
                        .interface = {to_result(done.options.interface), done.options.io_type},
                        .machine = machine_result(engine, context),
                        .target = target_result(*network.target, done.options.target.split),
                        .output = {{build_result(plan, done.bytes, done.file.bytes, done.latency),
                                    to_result(done.fidelity)}}};
  result.failure = done.failure;
  QuantizeResult::Output& output = result.output;
  if (done.verdict)
    output.verdict = reporting::from_word<results::Verdict>(to_string(*done.verdict));
  add_needs(output, done.model, plan);
  if (const eval::Evaluator* evaluator = done.evaluator) {
    result.data = data_result(done.options.data, evaluator->data());
    result.scoring = scoring_result(evaluator->task());
    output.measured_on = only_if(done.fidelity.has_value(), evaluator->splits().held_out.empty()
                                                                ? results::Split::kCalibration
                                                                : results::Split::kHeldOut);
  }
  if (done.noise && !done.fidelity) output.made_up_sqnr_db = stats::to_db(done.noise->worst);
  if (done.placed) output.device = placement_result(network, plan, *done.placed);
  output.assignment = done.assignment;
  for (size_t i = 0; i < plan.size(); ++i) {
    result.layers.push_back(
        {layer_result(network, done.model.space, i), std::string(to_string(plan[i]))});
  }
  for (const auto& [layer, reason] : done.conversion.fallbacks)
    result.layers[layer].fallback = reason;
  return result;
}

}  // namespace onnxtune::api
