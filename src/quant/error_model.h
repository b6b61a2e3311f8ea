#pragma once

#include <vector>

#include "quant/hessian.h"

namespace onnxtune::quant {

/// What errors in some columns of a weight cost in the layer's output: e' H e, where H is the
/// inputs' Gram matrix. Factored as H = L D L', so that with the columns in `order`, the cost is
/// the sum over k of importance[k] * (e[k] + the sum over j > k of feedback[j][k] * e[j])^2.
struct ErrorFactor {
  std::vector<size_t> order;  ///< Columns of the group; the loudest inputs come last.
  std::vector<float> importance;
  std::vector<float> feedback;  ///< Row-major and square; empty if the inputs are unrelated.
};

/// The cost of errors in one group of a weight.
struct ErrorModel {
  std::vector<float> loudness;  ///< H's diagonal, by column.
  std::vector<ErrorFactor> blocks;
};

/// For inputs that are taken to have nothing to do with each other.
ErrorModel unrelated_error_model(const std::vector<float>& loudness);
/// For inputs of which nothing is known: every column costs the same.
ErrorModel uniform_error_model(size_t columns);

enum class ErrorUse : std::uint8_t {
  kPlain,
  kTable,         ///< The weight's rows are also looked up, so no error is cheap.
  kCentredTable,  ///< The same, with the input's mean taken off.
};

ErrorModel error_model(const Hessian& hessian, size_t group, ErrorUse use);

}  // namespace onnxtune::quant
