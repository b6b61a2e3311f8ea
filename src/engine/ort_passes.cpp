#include "engine/ort_engine.h"

#include <ranges>
#include <set>

namespace onnxtune {
namespace {

/// These run inside the rule-based transformers, and the log does not name them.
constexpr std::array kRewriteRules{"CastChainElimination", "CastElimination",
                                   "ClipQuantRewrite",     "ConvAddFusion",
                                   "ConvBNFusion",         "ConvMulFusion",
                                   "DivMulFusion",         "EliminateDropout",
                                   "EliminateIdentity",    "EliminateSlice",
                                   "ExpandElimination",    "FuseReluClip",
                                   "GemmSumFusion",        "GemmTransposeFusion",
                                   "LabelEncoderFusion",   "MatMul_BatchNormalization_Fusion",
                                   "NoopElimination",      "NotWhereFusion",
                                   "Pad_Fusion",           "PreShapeNodeElimination",
                                   "ReluQuantRewrite",     "UnsqueezeElimination"};

/// The runtime has no list of its transformers, but logs each one as it loads a model.
std::set<std::string> pass_names(OrtSettings settings) {
  constexpr std::string_view kPrefix = "GraphTransformer ";
  std::set<std::string> names(kRewriteRules.begin(), kRewriteRules.end());
  settings.level.clear();
  settings.config.erase(kDisabledPasses);
  const auto engine = ort_engine(std::move(settings), [&](std::string_view line) {
    if (!line.starts_with(kPrefix)) return;
    line.remove_prefix(kPrefix.size());
    names.emplace(line.substr(0, line.find(' ')));
  });
  engine->load(parse_model_text(R"(<ir_version: 8, opset_import: ["": 13]>
                                   one (float[1] x) => (float[1] y) { y = Relu(x) })"),
               1);
  return names;
}

}  // namespace

void check_disabled_passes(const OrtSettings& settings) {
  const auto disabled = settings.config.find(kDisabledPasses);
  if (disabled == settings.config.end()) return;
  const std::set<std::string> known = pass_names(settings);
  for (const auto part : std::views::split(disabled->second, ';')) {
    const std::string name(std::from_range, part);
    if (name.empty() || known.contains(name)) continue;
    const auto likeness = [&](const std::string& other) {
      const std::string lower = lower_case(other);
      const std::string wanted = lower_case(name);
      return std::ranges::mismatch(lower, wanted).in1 - lower.begin();
    };
    throw input_error("ONNX Runtime has no pass named {}; the nearest is {}", name,
                      std::ranges::max(known, {}, likeness));
  }
}

}  // namespace onnxtune
