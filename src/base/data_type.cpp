#include "base/data_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace onnxtune::inline base {
namespace {

enum class Family : std::uint8_t { kNone, kSigned, kUnsigned, kFloat };

struct TypeFacts {
  std::string_view name;
  unsigned bits = 0;
  Family family = Family::kNone;
  double highest = 0;  ///< Only for floats.
  unsigned mantissa_bits = 0;
  int bias = 0;
};

/// By ONNX's number.
constexpr std::array<TypeFacts, 27> kTypeFacts{{
    {"undefined"},
    {"float32", 32, Family::kFloat, FLT_MAX},
    {"uint8", 8, Family::kUnsigned},
    {"int8", 8, Family::kSigned},
    {"uint16", 16, Family::kUnsigned},
    {"int16", 16, Family::kSigned},
    {"int32", 32, Family::kSigned},
    {"int64", 64, Family::kSigned},
    {"string"},
    {"bool", 8, Family::kUnsigned},
    {"float16", 16, Family::kFloat, 65504},
    {"float64", 64, Family::kFloat, DBL_MAX},
    {"uint32", 32, Family::kUnsigned},
    {"uint64", 64, Family::kUnsigned},
    {"complex64"},
    {"complex128"},
    {"bfloat16", 16, Family::kFloat, 0x1.fep127},
    {"float8_e4m3fn", 8, Family::kFloat, 448, 3, 7},
    {"float8_e4m3fnuz", 8, Family::kFloat, 240, 3, 8},
    {"float8_e5m2", 8, Family::kFloat, 57344, 2, 15},
    {"float8_e5m2fnuz", 8, Family::kFloat, 57344, 2, 16},
    {"uint4", 4, Family::kUnsigned},
    {"int4", 4, Family::kSigned},
    {"float4_e2m1fn", 4, Family::kFloat, 6, 1, 1},
    {"float8_e8m0fnu", 8, Family::kFloat, 0x1p127},
    {"uint2", 2, Family::kUnsigned},
    {"int2", 2, Family::kSigned},
}};

TypeFacts facts_of(DataType type) {
  const size_t number = std::to_underlying(type);
  return number < kTypeFacts.size() ? kTypeFacts[number] : TypeFacts{};
}

double small_float_value(DataType type, unsigned code) {
  const TypeFacts facts = facts_of(type);
  const unsigned sign = 1U << (facts.bits - 1);
  if (code == sign && facts.name.ends_with("uz")) return NAN;
  const unsigned one = 1U << facts.mantissa_bits;
  const unsigned exponent = code % sign / one;
  const unsigned mantissa = code % one;
  const int scale =
      static_cast<int>(std::max(exponent, 1U)) - facts.bias - static_cast<int>(facts.mantissa_bits);
  double size = std::ldexp(exponent == 0 ? mantissa : one + mantissa, scale);
  if (size > facts.highest) size = type == DataType::kFloat8E5m2 && mantissa == 0 ? INFINITY : NAN;
  return code >= sign ? -size : size;
}

}  // namespace

std::string to_string(DataType type) {
  const std::string_view name = facts_of(type).name;
  return name.empty() ? text("ONNX type {}", int{std::to_underlying(type)}) : std::string(name);
}

std::optional<DataType> data_type_named(std::string_view name) {
  for (size_t number = 1; number < kTypeFacts.size(); ++number) {
    if (kTypeFacts[number].name == name) return static_cast<DataType>(number);
  }
  return std::nullopt;
}

size_t element_bits(DataType type) { return facts_of(type).bits; }

size_t element_size(DataType type) {
  return is_narrow(type) && type != DataType::kBfloat16 ? 0 : element_bits(type) / 8;
}

bool is_narrow(DataType type) { return type >= DataType::kBfloat16 && type <= DataType::kInt2; }

bool is_floating(DataType type) { return has_fractions(type) && element_size(type) > 0; }

bool has_fractions(DataType type) { return facts_of(type).family == Family::kFloat; }

ValueRange value_range(DataType type) {
  const TypeFacts facts = facts_of(type);
  const long double count = std::ldexp(1.0L, static_cast<int>(facts.bits));
  if (type == DataType::kBool) return {0, 1};
  if (type == DataType::kFloat8E8m0) return {0, facts.highest};
  if (facts.family == Family::kFloat) return {-facts.highest, facts.highest};
  if (facts.family == Family::kSigned) return {-count / 2, count / 2 - 1};
  return {0, count - 1};
}

double narrow_value(DataType type, unsigned code) {
  if (type == DataType::kBfloat16) return std::bit_cast<float>(code << 16U);
  if (type == DataType::kFloat8E8m0)
    return code == 255 ? NAN : std::ldexp(1.0, static_cast<int>(code) - 127);
  if (has_fractions(type)) return small_float_value(type, code);
  const double value = code;
  return value > value_range(type).highest ? value - (1U << facts_of(type).bits) : value;
}

unsigned narrow_code(DataType type, double value) {
  if (type == DataType::kBfloat16) {
    const double highest = facts_of(type).highest;
    const auto bits =
        std::bit_cast<uint32_t>(static_cast<float>(std::clamp(value, -highest, highest)));
    return (bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U;
  }
  unsigned nearest = 0;
  double least = INFINITY;
  for (unsigned code = 0; code < 1U << facts_of(type).bits; ++code) {
    if (const double distance = std::abs(narrow_value(type, code) - value); distance < least) {
      least = distance;
      nearest = code;
    }
  }
  return nearest;
}

}  // namespace onnxtune::inline base
