#include "base/npy.h"

#include <array>
#include <bit>
#include <cstring>
#include <span>

namespace onnxtune::inline base {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxRank = 32;

InputError damaged() { return input_error("the NumPy header is damaged or cut short"); }

/// What follows `'key':` in the header's dictionary.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos) throw damaged();
  return trim(dictionary.substr(colon + 1));
}

Shape parse_shape(std::string_view tuple) {
  const size_t end = tuple.find(')');
  if (!tuple.starts_with('(') || end == std::string_view::npos) throw damaged();
  Shape shape;
  for (std::string_view rest = tuple.substr(1, end - 1); !trim(rest).empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    std::string_view digits = trim(rest.substr(0, comma));
    if (digits.ends_with('L')) digits.remove_suffix(1);  // Written by Python 2.
    const auto size = parse_number<int64_t>(digits);
    if (!size || shape.size() == kMaxRank) throw damaged();
    shape.push_back(*size);
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  return shape;
}

/// A code is the byte order, a letter for the kind, and the size in bytes, as in "<f4".
DataType type_of(std::string_view code) {
  constexpr std::array kKinds{"float", "int", "uint"};
  if (code.size() != 3) return DataType::kUndefined;
  if (code.ends_with("b1")) return DataType::kBool;
  const size_t kind = std::string_view("fiu").find(code[1]);
  if (kind == std::string_view::npos) return DataType::kUndefined;
  return data_type_named(text("{}{}", kKinds[kind], 8 * (code[2] - '0')))
      .value_or(DataType::kUndefined);
}

Bytes swap_bytes(std::string_view bytes, size_t width) {
  std::string swapped(bytes);
  for (size_t at = 0; at < swapped.size(); at += width) {
    std::ranges::reverse(std::span(swapped).subspan(at, width));
  }
  return Bytes::own(std::move(swapped));
}

Bytes to_row_major(std::string_view bytes, const Shape& shape, size_t width) {
  std::string ordered(bytes.size(), '\0');
  for (size_t source = 0; source < bytes.size() / width; ++source) {
    size_t rest = source;
    size_t target = 0;
    for (const int64_t dim : shape) {
      const auto size = static_cast<size_t>(dim);
      target = target * size + rest % size;
      rest /= size;
    }
    std::memcpy(&ordered[target * width], &bytes[source * width], width);
  }
  return Bytes::own(std::move(ordered));
}

/// The bytes of one element of "<U12" or "|S12"; 0 for any other code.
size_t text_width(std::string_view code) {
  if (code.size() < 3 || (code[1] != 'U' && code[1] != 'S')) return 0;
  return size_t{parse_number<uint32_t>(code.substr(2)).value_or(0)} * (code[1] == 'U' ? 4 : 1);
}

/// NumPy pads each string with zeros, and holds Unicode as UTF-32.
Tensor text_array(std::string_view bytes, const NpyHeader& header) {
  const size_t width = text_width(header.type_code);
  std::vector<std::string> strings;
  for (size_t start = 0; start < bytes.size(); start += width) {
    std::string& string = strings.emplace_back();
    if (header.type_code[1] == 'S') string = bytes.substr(start, width);
    for (size_t at = start; header.type_code[1] == 'U' && at < start + width; at += 4) {
      uint32_t point = 0;
      std::memcpy(&point, &bytes[at], sizeof(point));
      append_utf8(string, point);
    }
    string.erase(string.find_last_not_of('\0') + 1);
  }
  return string_tensor(header.shape, strings);
}

}  // namespace

bool looks_like_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

bool looks_like_npz(std::string_view bytes) {
  return bytes.starts_with("PK\x03\x04") || bytes.starts_with("PK\x05\x06");
}

NpyHeader parse_npy_header(std::string_view start) {
  if (!looks_like_npy(start)) throw input_error("is not a NumPy array");
  if (start.size() < 12) throw damaged();
  const size_t length_bytes = start[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &start[8], length_bytes);
  const size_t offset = 8 + length_bytes;
  if (length > start.size() - offset) throw damaged();

  const std::string_view dictionary = start.substr(offset, length);
  const std::string_view descr = value_of(dictionary, "descr");
  if (descr.empty()) throw damaged();
  const std::string_view code = descr.substr(1, descr.find_first_of("'\"", 1) - 1);
  const bool is_text = text_width(code) > 0;
  return {.type_code = std::string(code),
          .type = is_text ? DataType::kString : type_of(code),
          .width = is_text ? text_width(code) : element_size(type_of(code)),
          .fortran_order = value_of(dictionary, "fortran_order").starts_with("True"),
          .shape = parse_shape(value_of(dictionary, "shape")),
          .data_offset = offset + length};
}

size_t npy_data_size(const NpyHeader& header, size_t file_size) {
  if (header.type_code.contains('O')) {
    throw input_error("holds pickled objects, which are never loaded; save a numeric array");
  }
  if (header.type == DataType::kUndefined) {
    throw input_error("holds '{}' values; save a numeric array", header.type_code.substr(0, 16));
  }
  const size_t present = file_size - std::min(file_size, header.data_offset);
  const std::optional<size_t> needed = checked_byte_size(header.shape, header.width);
  if (!needed || *needed > present) {
    throw input_error("is cut short: {} bytes are too few for {} {}", present,
                      to_string(header.type), to_string(header.shape));
  }
  return *needed;
}

Tensor decode_npy(const NpyHeader& header, Bytes data) {
  const bool is_text = header.type == DataType::kString;
  if (header.type_code.starts_with('>')) {
    data =
        swap_bytes(data.view, is_text ? 1 + 3 * size_t{header.type_code[1] == 'U'} : header.width);
  }
  if (header.fortran_order) data = to_row_major(data.view, header.shape, header.width);
  return is_text ? text_array(data.view, header)
                 : Tensor(header.type, header.shape, std::move(data));
}

}  // namespace onnxtune::inline base
