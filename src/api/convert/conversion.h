#pragma once

#include "api/convert/converted_files.h"

namespace onnxtune::api {

/// One route's result, under a hidden name, and what is known of it.
struct Attempt {
  results::Conversion conversion;
  std::unique_ptr<TempFolder> staging;
  ConvertedFiles files;
};

/// Runs a route in a hidden folder of `parent`, and proves its result. If that differs, and both
/// sides can be had as ONNX, names the layer. See run_route() and prove() for the rest.
Attempt attempt_route(const Route& route, const Source& given, const ConvertOptions& options,
                      const fs::path& parent, const fs::path& file_name, exec::Context& context);

}  // namespace onnxtune::api
