#include "formats/bit_planes.h"

namespace onnxtune::formats {
namespace {

struct W5 : BitPlanes {
  W5() : BitPlanes({.name = "w5", .bits = 5, .by_default = false}) {}
};

const Schemes::Add<W5> w5_scheme(Format::kW5);

}  // namespace
}  // namespace onnxtune::formats
