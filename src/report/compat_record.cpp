#include "report/compat_record.h"

#include "report/fields.h"
#include "report/placement_record.h"

namespace onnxtune {
namespace {

std::string scheme_text(const Json& scheme) {
  return text("{}, {}", scheme.at("signed").get<bool>() ? "signed" : "unsigned",
              scheme.at("symmetric").get<bool>() ? "symmetric" : "asymmetric");
}

}  // namespace

Json compat_json(const ModelFile& file, const ShapedModel& model, const Target& target,
                 const Partition& placed, const Context& context) {
  Json nodes = Json::array();
  std::vector<size_t> listed(model.nodes().size());
  for (size_t i = 0; i < model.nodes().size(); ++i) {
    if (!model.computes(i)) continue;
    const Node& node = model.nodes()[i];
    const Placement& place = placed.placements[i];
    Json sources = Json::array();
    for (const std::string& value : model.activations(node)) {
      if (const auto producer = model.wiring().producer(value))
        sources.push_back(listed[*producer]);
    }
    listed[i] = nodes.size();
    nodes.push_back({{"name", node.name},
                     {"op", qualified_op(node)},
                     {"sources", sources},
                     {"macs", model.multiplies(node)},
                     {"segment", or_null(place.segment)},
                     {"incompatibility", or_null(place.incompatibility)},
                     {"reason", text_or_null(place.reason)}});
  }
  Json record = new_record(kCompatFormat, kCompatVersion);
  record.update({{"model", model_json(file)}, {"target", target_json(target)}});
  record.update(placement_json(model, target, placed));
  record.update({{"nodes", nodes}, {"warnings", context.warnings.all()}});
  return record;
}

Json probe_json(const EngineTraits& engine, Format format, size_t trials) {
  return {{"engine", engine.description}, {"format", to_string(format)}, {"trials", trials}};
}

std::vector<std::string> compat_sentences(const Json& record) {
  const Json& target = record.at("target");
  std::vector<std::string> sentences{share_sentence(target, record)};
  if (const Json& probe = record.at("probe"); !probe.is_null()) {
    sentences.push_back(text("Probed in {} on {}, with {}.", probe.at("format").get<std::string>(),
                             probe.at("engine").get<std::string>(),
                             counted(probe.at("trials"), "trial")));
  }
  const Json& weights = target.at("weights");
  sentences.push_back(
      text("Its formats: {}. Integer weights: {} bits, {}, per {}. Activations: {}. Input: {}.",
           join(target.at("formats")), weights.at("bits").dump(), scheme_text(weights),
           weights.at("per_channel").get<bool>() ? "channel" : "tensor",
           scheme_text(target.at("activations")), target.at("input_type").get<std::string>()));
  if (target.at("tested") == Json(false)) sentences.emplace_back(kUntestedNote);
  if (!record.at("exact_sizes").get<bool>())
    sentences.emplace_back(text(
        "Sizes that are left open count as 1, and the work inside bodies as 0; @shape fixes the "
        "inputs."));
  return sentences;
}

std::string compat_summary(const Json& record, const fs::path& folder) {
  std::string summary;
  for (const std::string& sentence : compat_sentences(record)) summary += one_line(sentence) + "\n";
  return summary + placement_tables(record) +
         (folder.empty() ? "" : text("\nWrote {}\n", one_line((folder / kPageFile).string())));
}

}  // namespace onnxtune
