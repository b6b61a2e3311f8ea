#include "engine/ort_options.h"

#include <array>
#include <ranges>
#include <set>

#include "engine/secrets.h"

namespace onnxtune::engine {
namespace {

constexpr std::string_view kProviderSuffix = "ExecutionProvider";
constexpr std::array kLevelNames{"none", "basic", "extended", "all"};

std::string level_named(const std::string& value) {
  for (size_t i = 0; i < kLevelNames.size(); ++i) {
    if (lower_case(value) == kLevelNames[i] || value == std::to_string(i)) return kLevelNames[i];
  }
  throw input_error("opt={} is not one of none, basic, extended and all, or 0 to 3", value);
}

/// The runtime's spelling, without the suffix.
std::string provider_named(const std::string& value) {
  std::vector<std::string> names;
  for (const std::string& provider : Ort::GetAvailableProviders()) {
    names.push_back(provider.substr(0, provider.rfind(kProviderSuffix)));
    if (lower_case(value) == lower_case(provider) || lower_case(value) == lower_case(names.back()))
      return names.back();
  }
  throw input_error("this build of ONNX Runtime has no provider '{}', only {}", value, join(names));
}

/// The runtime ignores a key that it does not know. Providers have keys of their own.
void check_config_key(const std::string& key) {
  if (key.starts_with("ep.") || is_ort_config_key(key)) return;
  throw input_error("ONNX Runtime {} has no session configuration entry '{}'",
                    Ort::GetVersionString(), key);
}

void append_dnnl(Ort::SessionOptions& options,
                 const std::unordered_map<std::string, std::string>& values) {
  const OrtApi& api = Ort::GetApi();
  OrtDnnlProviderOptions* created = nullptr;
  Ort::ThrowOnError(api.CreateDnnlProviderOptions(&created));
  const std::shared_ptr<OrtDnnlProviderOptions> dnnl(created, api.ReleaseDnnlProviderOptions);
  for (const auto& [key, value] : values) {
    const std::array pair{key.c_str(), value.c_str()};
    Ort::ThrowOnError(api.UpdateDnnlProviderOptions(created, pair.data(), &pair[1], 1));
  }
  options.AppendExecutionProvider_Dnnl(*dnnl);
}

/// CUDA, TensorRT and oneDNN cannot be added by name, and have calls of their own.
void append_provider(Ort::SessionOptions& options, const OrtSettings& settings) {
  const std::unordered_map<std::string, std::string> values(settings.provider_options.begin(),
                                                            settings.provider_options.end());
  if (settings.provider == "CUDA") {
    Ort::CUDAProviderOptions cuda;
    cuda.Update(values);
    options.AppendExecutionProvider_CUDA_V2(*cuda);
  } else if (settings.provider == "Tensorrt") {
    Ort::TensorRTProviderOptions tensorrt;
    tensorrt.Update(values);
    options.AppendExecutionProvider_TensorRT_V2(*tensorrt);
  } else if (settings.provider == "Dnnl") {
    append_dnnl(options, values);
  } else {
    options.AppendExecutionProvider(text("{}{}", settings.provider, kProviderSuffix), values);
  }
}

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
  engine->load(graph::parse_model_text(R"(<ir_version: 8, opset_import: ["": 13]>
                                   one (float[1] x) => (float[1] y) { y = Relu(x) })"),
               1);
  return names;
}

}  // namespace

OrtSettings ort_settings(const EngineSpec& spec) {
  OrtSettings settings;
  for (auto [key, value] : spec.options) {
    const std::string inner = key.substr(key.find('.') + 1);
    if (key == "opt") {
      value = level_named(value);
      if (value == "all") continue;
      settings.level = value;
    } else if (key == "provider") {
      value = provider_named(value);
      if (value == "CPU") continue;
      settings.provider = value;
    } else if (key == "disable") {
      std::string& list = settings.config[kDisabledPasses] = value;
      std::ranges::replace_if(list, [](char c) { return c == ',' || c == '+'; }, ';');
      std::erase(list, ' ');
    } else {
      if (key.starts_with("config.")) check_config_key(inner);
      (key.starts_with("config.") ? settings.config : settings.provider_options)[inner] = value;
    }
    settings.shown.push_back(text("{}={}", key, public_value(key, value)));
  }
  if (settings.provider.empty() && !settings.provider_options.empty())
    throw input_error("provider.NAME= needs a provider= other than the CPU");
  return settings;
}

Ort::SessionOptions session_options(const OrtSettings& settings, int threads) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  // Idle workers that spin would slow down the session that is timed next.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  if (settings.level == "none") options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  if (settings.level == "basic") options.SetGraphOptimizationLevel(ORT_ENABLE_BASIC);
  if (settings.level == "extended") options.SetGraphOptimizationLevel(ORT_ENABLE_EXTENDED);
  for (const auto& [key, value] : settings.config)
    options.AddConfigEntry(key.c_str(), value.c_str());
  if (!settings.provider.empty()) append_provider(options, settings);
  return options;
}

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

}  // namespace onnxtune::engine
