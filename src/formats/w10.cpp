#include "formats/bit_planes.h"

namespace onnxtune::formats {
namespace {

struct W10 : BitPlanes {
  W10() : BitPlanes({"w10", 10}) {}
};

const Schemes::Add<W10> w10_scheme(Format::kW10);

}  // namespace
}  // namespace onnxtune::formats
