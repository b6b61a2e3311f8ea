#pragma once

#include "api/convert/converter.h"
#include "api/convert/routes.h"

namespace onnxtune::api {

/// The result of a route, in a folder of its own.
struct ConvertedFiles {
  Route route;
  fs::path folder;
  std::vector<fs::path> graphs;  ///< In that folder. An encoder comes first.
  std::vector<fs::path> names;   ///< Of all its files, with the graphs last.
  std::vector<std::string> converters;
  /// What the first converter said of the source, and the last of the result.
  ConverterNotes notes;

  SourceKind kind() const { return result_kind(route.steps.back()); }
  fs::path model() const { return folder / graphs.front(); }
};

/// Runs a route into `folder`. With a `file_name`, the result must be one model, which gets that
/// name; without, it is a model folder. Throws as run_converter() does.
ConvertedFiles run_route(const Route& route, const Source& source, const Shapes& shapes,
                         const fs::path& folder, const fs::path& file_name, exec::Context& context);

}  // namespace onnxtune::api
