#pragma once

#include <vector>

#include "api/convert/source.h"

namespace onnxtune::api {

/// Converters that run one after the other.
struct Route {
  Converter via;  ///< The one that sets it apart, by which it is chosen.
  std::vector<Converter> steps;
};

/// What a converter writes: ONNX or .tflite.
SourceKind result_kind(Converter converter);

/// The usual one first; empty if there is none.
std::vector<Route> routes_between(SourceKind from, SourceKind to);

}  // namespace onnxtune::api
