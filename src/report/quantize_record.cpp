#include "quant/device.h"
#include "report/fields.h"
#include "report/placement_record.h"
#include "report/records.h"

namespace onnxtune {

Json quantize_json(const QuantizeRecord& record, const Engine& engine, const Context& context) {
  const Plan& plan = record.conversion.plan;
  Json output{{"path", record.failure.empty() ? Json(record.output.string()) : Json()}};
  output.update(build_json(plan, record.bytes, record.file.bytes));
  output["latency"] = latency_json(record.latency);
  output["fidelity"] = record.fidelity ? fidelity_json(*record.fidelity) : Json();
  output["measured_on"] = nullptr;
  if (record.fidelity)
    output["measured_on"] = record.measured_on_calibration ? "calibration" : "held_out";
  output["made_up_sqnr_db"] =
      record.noise && !record.fidelity ? Json(to_db(record.noise->worst)) : Json();

  Json layers = Json::array();
  for (size_t i = 0; i < plan.size(); ++i) {
    layers.push_back(layer_json(record.model.network, record.model.space, i));
    layers.back().update({{"format", to_string(plan[i])}, {"fallback", nullptr}});
  }
  for (const auto& [layer, reason] : record.conversion.fallbacks)
    layers[layer]["fallback"] = reason;

  Json json = new_record("onnxtune-quantize", 1);
  json["model"] = model_json(record.file);
  json["interface"] = interface_json(record.options.interface);
  json["interface"]["io_type"] =
      record.options.io_type ? Json(to_string(*record.options.io_type)) : Json();
  json["data"] =
      record.evaluator ? data_json(record.options.data, record.evaluator->data()) : Json();
  json["scoring"] = record.evaluator ? scoring_json(record.evaluator->task()) : Json();
  json["machine"] = machine_json(engine, context);
  json["target"] = target_json(*record.model.network.target, record.options.target.split);
  output["device"] = record.placed ? placement_json(record.model.network.device->model,
                                                    *record.model.network.target, *record.placed)
                                   : Json();
  json["output"] = output;
  json["failure"] = text_or_null(record.failure);
  json["warnings"] = context.warnings.all();
  json["layers"] = layers;
  return json;
}

}  // namespace onnxtune
