#include "formats/bit_planes.h"

namespace onnxtune::formats {
namespace {

struct W6 : BitPlanes {
  W6() : BitPlanes({"w6", 6}) {}
};

const Schemes::Add<W6> w6_scheme(Format::kW6);

}  // namespace
}  // namespace onnxtune::formats
