#include "stats/distributions.h"

#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

namespace onnxtune {

double beta_quantile(double probability, double a, double b) {
  double low = 0;
  double high = 1;
  for (int step = 0; step < 52; ++step) {
    const double middle = (low + high) / 2;
    (Eigen::numext::betainc(a, b, middle) < probability ? low : high) = middle;
  }
  return (low + high) / 2;
}

double student_quantile(double probability, double degrees_of_freedom) {
  // t^2 / (t^2 + df) has the beta distribution (1/2, df/2).
  const double share = beta_quantile(2 * probability - 1, 0.5, degrees_of_freedom / 2);
  return std::sqrt(degrees_of_freedom * share / (1 - share));
}

}  // namespace onnxtune
