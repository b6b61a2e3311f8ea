#include "formats/half_weights.h"

namespace onnxtune::formats {
namespace {

struct W16 : HalfWeights {
  W16() : HalfWeights({"w16", 16}) {}

  std::optional<Format> encodes_like() const override { return Format::kFp16; }
};

const Schemes::Add<W16> w16_scheme(Format::kW16);

}  // namespace
}  // namespace onnxtune::formats
