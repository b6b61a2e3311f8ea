#include "api/convert/routes.h"

namespace onnxtune::api {
namespace {

std::vector<Route> routes_from(SourceKind from) {
  using enum Converter;
  const auto alone = [](Converter converter) { return Route{converter, {converter}}; };
  const Route through_onnx{kOnnx2tf, {kTorchOnnx, kOnnx2tf}};
  switch (from) {
    case SourceKind::kTransformers: return {alone(kOptimum), alone(kTorchOnnx)};
    case SourceKind::kTimm:
    case SourceKind::kTorchvision:
    case SourceKind::kTorch: return {alone(kTorchOnnx), alone(kLitertTorch), through_onnx};
    case SourceKind::kKeras:
    case SourceKind::kSavedModel:
      return {alone(kTf2onnx), alone(kTensorflow), {kTensorflow, {kTensorflow, kTf2onnx}}};
    case SourceKind::kTflite: return {alone(kTf2onnx)};
    case SourceKind::kOnnx: return {alone(kOnnx2tf)};
  }
  return {};
}

}  // namespace

SourceKind result_kind(Converter converter) {
  const bool writes_onnx = converter == Converter::kOptimum || converter == Converter::kTorchOnnx ||
                           converter == Converter::kTf2onnx;
  return writes_onnx ? SourceKind::kOnnx : SourceKind::kTflite;
}

std::vector<Route> routes_between(SourceKind from, SourceKind to) {
  std::vector<Route> routes = routes_from(from);
  std::erase_if(routes, [&](const Route& route) { return result_kind(route.steps.back()) != to; });
  return routes;
}

}  // namespace onnxtune::api
