#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace onnxtune::inline base {

/// The values are ONNX's. Types that are not listed keep their number and pass through.
enum class DataType : std::uint8_t {
  kUndefined = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kHalf = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  // The narrow types, which C++ has no counterpart for.
  kBfloat16 = 16,
  kFloat8E4m3fn = 17,
  kFloat8E4m3fnuz = 18,
  kFloat8E5m2 = 19,
  kFloat8E5m2fnuz = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2m1 = 23,
  kFloat8E8m0 = 24,
  kUint2 = 25,
  kInt2 = 26,
};

/// NumPy's name, such as "float32".
std::string to_string(DataType type);
std::optional<DataType> data_type_named(std::string_view name);

/// 0 for strings and for types that are not listed.
size_t element_bits(DataType type);
/// In bytes; 0 too for the narrow types other than bfloat16.
size_t element_size(DataType type);
bool is_narrow(DataType type);
/// Of 16, 32 or 64 bits, which includes bfloat16.
bool is_floating(DataType type);
/// Any floating-point type, narrow or not.
bool has_fractions(DataType type);

struct ValueRange {
  long double lowest;
  long double highest;
};

/// The finite values of a numeric type.
ValueRange value_range(DataType type);

/// The number that the bits of a narrow type stand for.
double narrow_value(DataType type, unsigned code);
/// The bits of the nearest finite value.
unsigned narrow_code(DataType type, double value);

}  // namespace onnxtune::inline base
