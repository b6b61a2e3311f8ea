#pragma once

namespace onnxtune {

double beta_quantile(double probability, double a, double b);

/// For probabilities of at least one half.
double student_quantile(double probability, double degrees_of_freedom);

}  // namespace onnxtune
