#include "api/command.h"
#include "api/convert/conversion.h"
#include "api/convert/output.h"
#include "api/source_model.h"
#include "data/sample_options.h"
#include "engine/spec.h"
#include "report/summary.h"
#include "tasks/budget.h"

namespace onnxtune::api {
namespace {

using results::Proof;

void check_convert_options(const ConvertOptions& options) {
  tasks::validate(options.budget);
  about(OptionId("engine"), [&] { return engine::parse_engine_spec(options.common.engine); });
  refuse_unread_samples(options.data, data::SampleUse::kScoring);
  if (const fs::path& data = options.data.source.path;
      !data.empty() && !is_file(data) && !is_folder(data))
    read_file(data);  // For its error, which should not wait for the converter.
  if (!options.data.source.empty()) return;
  data::refuse_without_samples(options.data);
  Budget rest = options.budget;
  rest.min_sqnr.reset();
  if (tasks::is_gate(rest))
    throw input_error("made-up samples are only held to @min-sqnr; give @data for other limits");
}

Source source_for(const ConvertOptions& options, SourceKind wanted, exec::Context& context) {
  const auto preference = wanted == SourceKind::kOnnx ? Preference::kCheckpoint : Preference::kOnnx;
  if (auto source = open_source(options.source, preference, context)) return *source;
  const SourceModel model(options.source, {}, context);
  if (model.has_graph_files())
    throw input_error("{}: has several graphs; name the file of one", options.source.string());
  return {SourceKind::kOnnx, model.name(), model.files_read(nullptr)};
}

std::vector<Route> chosen_routes(const ConvertOptions& options, SourceKind from, SourceKind to) {
  const std::string name = options.source.string();
  std::vector<Route> routes = routes_between(from, to);
  if (from == to) {
    throw input_error("{}: is {} already; give @output the ending {}", name,
                      to == SourceKind::kOnnx ? "ONNX" : "a LiteRT model",
                      to == SourceKind::kOnnx ? ".tflite" : ".onnx");
  }
  if (routes.empty())
    throw input_error("{}: convert it to ONNX first, and then that to .tflite", name);
  if (options.via_all) return routes;
  if (!options.via) return {routes.front()};
  const auto found = std::ranges::find(routes, *options.via, &Route::via);
  if (found != routes.end()) return {*found};
  std::vector<std::string> names;
  for (const Route& route : routes) names.emplace_back(to_string(route.via));
  throw input_error("{}: {} does not convert that to {}; @via takes {}", name,
                    to_string(*options.via), to_string(to), join(names, " or "));
}

/// Of the first result that was compared, or else of the first converter.
void explain_failure(ConvertResult& result) {
  const auto has_result = [](const results::Conversion& one) { return !one.path.empty(); };
  const auto found = std::ranges::find_if(result.conversions, has_result);
  const bool is_compared = found != result.conversions.end();
  const results::Conversion& first = is_compared ? *found : result.conversions.front();
  if (!is_compared) result.outcome = Outcome::kEngineFailed;
  const std::string layer =
      first.first_divergence ? text(", from the layer {}", first.first_divergence->path) : "";
  result.failure = one_line(is_compared ? text("{}: {}{}; it is kept as {}", to_string(first.via),
                                               first.reason, layer, first.path.string())
                                        : first.reason);
}

ConvertResult convert_source(const ConvertOptions& options, exec::Context& context) {
  check_convert_options(options);
  const SourceKind wanted = ConvertOutput::kind_of(options.output);
  const Source source = source_for(options, wanted, context);
  const std::vector<Route> routes = chosen_routes(options, source.kind, wanted);
  const ConvertOutput output(options.output, options.overwrite, source.files);

  ConvertResult result{.source = {options.source, source.kind}};
  for (const Route& route : routes) {
    Attempt attempt{{route.via}};
    results::Conversion& conversion = attempt.conversion;
    try {
      attempt = about(options.source.string(), [&] {
        return attempt_route(route, source, options, output.staging_parent(), output.file_name(),
                             context);
      });
    } catch (const Error& error) {
      if (routes.size() == 1) throw;
      conversion.reason = error.what();
    }
    if (conversion.status == Proof::kAgrees && result.output.empty()) {
      result.output = conversion.path = output.commit(attempt.files, context.warnings);
      result.models = {result.output};
    } else if (conversion.status == Proof::kDiffers || conversion.status == Proof::kUnproved) {
      conversion.path = output.keep_aside(attempt.files, routes.size() > 1);
    }
    result.conversions.push_back(std::move(conversion));
  }
  if (result.output.empty()) explain_failure(result);
  result.seconds = context.executor.deadline().seconds();
  finish_result(result, context);
  result.summary = reporting::convert_summary(result);
  return result;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

ConvertResult convert(const ConvertOptions& options) {
  return api::carry_out(options.common, {},
                        std::bind_front(api::convert_source, std::cref(options)));
}

}  // namespace onnxtune
