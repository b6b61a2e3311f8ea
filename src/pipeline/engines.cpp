#include "pipeline/engines.h"

#include "base/cpu.h"
#include "engine/exact_sums.h"

namespace onnxtune {

Engines engines_for(const Target& target, std::shared_ptr<const Engine> deployed,
                    Warnings& warnings) {
  if (!int8_sums_saturate() || target.weights.bits < 8 || !target.weights.is_signed)
    return {std::move(deployed)};
  const std::shared_ptr<const Engine> exact = stock_engine_with_exact_sums();
  if (!deployed->traits().stock) return {std::move(deployed), exact};
  warnings.warn(
      text("this CPU has no VNNI, so the 8-bit weights of {} can saturate on it; results are "
           "measured on a copy with the same weights in uint8, which gives the target's sums",
           target.name));
  return {exact, exact};
}

}  // namespace onnxtune
