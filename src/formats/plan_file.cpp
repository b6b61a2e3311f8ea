#include "formats/plan_file.h"

#include "base/json.h"

namespace onnxtune::formats {
namespace {

constexpr std::string_view kFormatName = "onnxtune-plan";
constexpr int kFormatVersion = 1;

graph::Fusions parse_fusions(const Json& names) {
  const graph::Fusions known = graph::all_fusions();
  const auto is_known = [&](const Json& name) {
    return name.is_string() && std::ranges::contains(known, name.get<std::string>());
  };
  if (!names.is_array() || !std::ranges::all_of(names, is_known))
    throw input_error("'fusions' must hold a list for each graph, of {}", join(known));
  return names;
}

}  // namespace

std::string write_plan(const Prepared& model, const quant::Plan& plan,
                       const std::string& model_hash) {
  const quant::Network& network = model.network;
  Json file = new_document(kFormatName, kFormatVersion);
  file["model_hash"] = model_hash;
  file["target"] = network.target->name;
  file["layers"] = Json::object();
  for (size_t i = 0; i < plan.size(); ++i)
    file["layers"][network.layers[i].id] = to_string(plan[i]);
  file["float_nodes"] = network.kept;
  if (const FusedFiles& fused = model.fused_for(plan); !fused.empty())
    file["fusions"] = fusions_of(fused);
  return to_text(file);
}

PlanFile parse_plan(const std::string& contents) {
  const Json file = parse_document(contents, kFormatName, kFormatVersion);
  const auto field = [&](const char* key, Json::value_t type) -> const Json& {
    if (!file.contains(key) || file[key].type() != type) {
      throw input_error("'{}' is missing, or is not a JSON {}", key, Json(type).type_name());
    }
    return file[key];
  };
  PlanFile plan{.model_hash = field("model_hash", Json::value_t::string)};
  for (const auto& entry : field("layers", Json::value_t::object).items()) {
    const Json& format = entry.value();
    plan.layers[entry.key()] = about(text("layer '{}'", entry.key()), [&] {
      return from_string<Format>(format.is_string() ? format.get<std::string>()
                                                    : format.type_name());
    });
  }
  if (file.contains("target")) plan.target = field("target", Json::value_t::string);
  if (file.contains("float_nodes")) {
    for (const Json& name : field("float_nodes", Json::value_t::array)) {
      if (!name.is_string()) throw input_error("'float_nodes' must list names");
      plan.float_nodes.insert(name.get<std::string>());
    }
  }
  if (file.contains("fusions")) {
    for (const Json& names : field("fusions", Json::value_t::array))
      plan.fusions.push_back(parse_fusions(names));
  }
  return plan;
}

quant::Plan resolve(const PlanFile& file, const quant::Network& network, const SearchSpace& space) {
  std::map<std::string, Format> left = file.layers;
  quant::Plan plan;
  for (const quant::Layer& layer : network.layers) {
    const auto entry = left.extract(as_stored(layer.id));
    const Format format = entry ? entry.mapped() : Format::kFp32;
    if (const std::string& obstacle = space.obstacle(plan.size(), format); !obstacle.empty())
      throw input_error("layer '{}' cannot be {}: {}", layer.id, to_string(format), obstacle);
    plan.push_back(format);
  }
  if (!left.empty()) {
    throw input_error("the model has no layer '{}'; `onnxtune inspect` lists them",
                      left.begin()->first);
  }
  return plan;
}

}  // namespace onnxtune::formats
