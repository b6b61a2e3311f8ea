#include "report/placement_record.h"

#include <cmath>

#include "report/diff_words.h"
#include "report/fields.h"
#include "report/text_table.h"

namespace onnxtune {
namespace {

constexpr size_t kListedRows = 20;

/// Floats cross in the narrowest form that the target computes in.
Json border_json(const std::vector<std::string>& values, const ShapedModel& model,
                 const Target& target) {
  const size_t float_bytes = target.computes_in(Arithmetic::kStaticInteger) ? 1
                             : target.computes_in(Arithmetic::kHalf)        ? 2
                                                                            : 4;
  Json list = Json::array();
  for (const std::string& value : values) {
    const DataType type = model.info(value).type;
    const size_t width = type == DataType::kFloat ? float_bytes : element_size(type);
    list.push_back(
        {{"name", value},
         {"bytes", model.info(value).dims ? Json(model.elements(value) * static_cast<double>(width))
                                          : Json()}});
  }
  return list;
}

Json whole_or_null(std::optional<double> bound) {
  return bound ? Json(std::llround(*bound)) : Json();
}

Json names_json(const std::vector<size_t>& nodes, const ShapedModel& model) {
  Json names = Json::array();
  for (const size_t node : nodes) names.push_back(model.nodes()[node].name);
  return names;
}

Json share_json(double fitting, double total) {
  return {{"fitting", fitting},
          {"total", total},
          {"share", total > 0 ? Json(fitting / total) : Json()}};
}

std::string border_text(const Json& border) {
  double bytes = 0;
  for (const Json& value : border) {
    if (value.at("bytes").is_null()) return "unknown";
    bytes += value.at("bytes").get<double>();
  }
  return byte_count(static_cast<size_t>(std::min(bytes, 1e18)));
}

std::string first_rows(std::vector<TextRow> rows) {
  const size_t left = rows.size() - std::min(rows.size(), kListedRows + 1);
  rows.resize(rows.size() - left);
  if (rows.size() == 1) return {};
  return "\n" + format_table(rows) +
         (left > 0 ? text("  and {} more; @json lists all\n", left) : "");
}

}  // namespace

Json target_json(const Target& target, const fs::path& split) {
  Json formats = Json::array();
  for (const Format format : target.formats) formats.push_back(to_string(format));
  const WeightScheme& weights = target.weights;
  return {{"name", target.name},
          {"hash", text_or_null(target.hash)},
          {"description", target.description},
          {"sources", target.sources},
          {"tested", or_null(target.tested)},
          {"formats", formats},
          {"weights",
           {{"bits", weights.bits},
            {"depthwise_bits", weights.depthwise_bits.value_or(weights.bits)},
            {"signed", weights.is_signed},
            {"symmetric", weights.symmetric},
            {"per_channel", weights.per_channel}}},
          {"activations",
           {{"signed", target.activations.is_signed}, {"symmetric", target.activations.symmetric}}},
          {"input_type", to_string(target.input_type)},
          {"bias_type", to_string(target.bias_type)},
          {"opset",
           {{"min", whole_or_null(target.opset.min)}, {"max", whole_or_null(target.opset.max)}}},
          {"split", path_json(split)}};
}

Json placement_json(const ShapedModel& model, const Target& target, const Partition& placed) {
  std::array<double, 2> counts{};  // Off the device, and on it.
  std::array<double, 2> macs{};
  bool exact = true;
  for (size_t i = 0; i < model.nodes().size(); ++i) {
    if (!model.computes(i)) continue;
    const Node& node = model.nodes()[i];
    for (const std::string& value : model.activations(node))
      exact = exact && node.bodies.empty() && model.is_fixed(value);
    const size_t side = placed.placements[i].segment ? 1 : 0;
    ++counts[side];
    macs[side] += model.multiplies(node);
  }
  Json segments = Json::array();
  for (const DeviceSegment& segment : placed.segments) {
    double own = 0;
    for (const size_t node : segment.nodes) own += model.multiplies(model.nodes()[node]);
    segments.push_back({{"nodes", names_json(segment.nodes, model)},
                        {"macs", own},
                        {"inputs", border_json(segment.inputs, model, target)},
                        {"outputs", border_json(segment.outputs, model, target)}});
  }
  Json incompatible = Json::array();
  for (const auto& [node, objection, others] : placed.incompatibilities) {
    incompatible.push_back({{"nodes", names_json(others, model)},
                            {"node", model.nodes()[node].name + objection.inner},
                            {"stage", to_string(objection.stage)},
                            {"reason", objection.reason}});
  }
  return {{"node_count", share_json(counts[1], counts[0] + counts[1])},
          {"macs", share_json(macs[1], macs[0] + macs[1])},
          {"exact_sizes", exact},
          {"segments", segments},
          {"incompatible", incompatible}};
}

std::string share_sentence(const Json& target, const Json& placement) {
  const Json& count = placement.at("node_count");
  const Json& macs = placement.at("macs").at("share");
  return one_line(text(
      "{} takes {} of {}{}, in {}.", target.at("name").get<std::string>(),
      count.at("fitting").get<size_t>(), counted(count.at("total"), "node"),
      (count.at("share").is_null() ? "" : text(" ({})", percent_text(count.at("share")))) +
          (macs.is_null() ? "" : text(" and {} of the multiply-accumulates", percent_text(macs))),
      counted(placement.at("segments").size(), "segment")));
}

std::string placement_tables(const Json& placement) {
  std::vector<TextRow> segments{{"segment", "nodes", "from", "to", "MACs", "in", "out"}};
  for (const Json& segment : placement.at("segments")) {
    const Json& nodes = segment.at("nodes");
    segments.push_back({std::to_string(segments.size()), std::to_string(nodes.size()),
                        nodes.front(), nodes.back(),
                        text("{:.3g}", segment.at("macs").get<double>()),
                        border_text(segment.at("inputs")), border_text(segment.at("outputs"))});
  }
  std::vector<TextRow> left{{"left behind", "with", "why"}};
  for (const Json& found : placement.at("incompatible")) {
    const size_t others = found.at("nodes").size() - 1;
    left.push_back(
        {found.at("node"), others > 0 ? counted(others, "other") : "", found.at("reason")});
  }
  return first_rows(segments) + first_rows(left);
}

}  // namespace onnxtune
