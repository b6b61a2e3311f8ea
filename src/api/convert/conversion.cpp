#include "api/convert/conversion.h"

#include <list>

#include "api/convert/proof.h"

namespace onnxtune::api {
namespace {

/// Finds an ONNX model that stands for one that is not, since it gives the same in a trial.
class StandIns {
 public:
  StandIns(const TrialRules& trial, const ConvertOptions& options, exec::Context& context)
      : trial_(&trial), options_(&options), context_(&context) {}

  /// Empty if there is none. `failed` has been tried.
  fs::path of_source(const Source& source, const Route& failed) {
    if (source.kind == SourceKind::kOnnx) return source.path;
    for (const Route& route : routes_between(source.kind, SourceKind::kOnnx)) {
      if (route.steps == failed.steps) continue;
      if (const auto files = converted(route, source, options_->shapes);
          files && agrees_in(*trial_, source, *files, *options_, *context_))
        return files->model();
    }
    return {};
  }

  /// Of a .tflite result, by converting it back.
  fs::path of_result(const ConvertedFiles& result) {
    if (result.kind() == SourceKind::kOnnx) return result.model();
    const Source source{result.kind(), result.model()};
    const auto files =
        converted(routes_between(source.kind, SourceKind::kOnnx).front(), source, {});
    if (!files) return {};
    // The trial's samples are in the form of the first source, so these are others.
    results::Conversion back;
    prove(source, *files, {}, back, *context_);
    return back.status == results::Proof::kAgrees ? files->model() : fs::path();
  }

 private:
  std::optional<ConvertedFiles> converted(const Route& route, const Source& source,
                                          const Shapes& shapes) {
    try {
      return run_route(route, source, shapes, folders_.emplace_back().path(), {}, *context_);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  const TrialRules* trial_;
  const ConvertOptions* options_;
  exec::Context* context_;
  std::list<TempFolder> folders_;
};

std::optional<results::Divergence> layer_at_fault(const Source& source,
                                                  const ConvertedFiles& result,
                                                  const TrialRules& trial,
                                                  const ConvertOptions& options,
                                                  exec::Context& context) {
  if (result.graphs.size() > 1) return std::nullopt;
  StandIns stand_ins(trial, options, context);
  const fs::path first = stand_ins.of_source(source, result.route);
  const fs::path second = first.empty() ? fs::path() : stand_ins.of_result(result);
  if (second.empty()) return std::nullopt;
  DiffOptions layers{.models = {{first}, {second}},
                     .data = trial.data,
                     .layers = {.enabled = true},
                     .common = context.options};
  if (result.notes.inputs.size() > 1) layers.models[1].inputs = result.notes.inputs;
  // Without that, a lost Softmax would be bridged.
  layers.models[0].scores = layers.models[1].scores = ScoreKind::kProbabilities;
  layers.common.engine.clear();
  layers.common.on_warning = nullptr;
  const DiffResult found = diff(layers);
  context.executor.deadline().throw_if_stopped();
  return found.comparisons.empty() ? std::nullopt : found.comparisons.front().first_divergence;
}

}  // namespace

Attempt attempt_route(const Route& route, const Source& given, const ConvertOptions& options,
                      const fs::path& parent, const fs::path& file_name, exec::Context& context) {
  const TempFolder screen;
  const Source source = screened(given, screen.path());
  Attempt attempt{{route.via}, std::make_unique<TempFolder>(parent)};
  const ConvertedFiles& files = attempt.files =
      run_route(route, source, options.shapes, attempt.staging->path(), file_name, context);
  results::Conversion& conversion = attempt.conversion;
  conversion.converters = files.converters;
  for (const fs::path& name : files.names) conversion.bytes += fs::file_size(files.folder / name);
  const std::optional<TrialRules> differing = prove(source, files, options, conversion, context);
  // Messages of engines name the file, which will not stay there.
  conversion.reason = without_folder(conversion.reason, files.folder);
  try {
    if (differing)
      conversion.first_divergence = layer_at_fault(source, files, *differing, options, context);
  } catch (const Error& error) {
    context.warnings.warn(text("the layers could not be compared: {}", error.what()));
  }
  return attempt;
}

}  // namespace onnxtune::api
