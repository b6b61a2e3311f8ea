#include "data/sketch.h"

#include <cmath>

#include "base/hash.h"

namespace onnxtune::data {
namespace {

constexpr double kSketchCells = 512;
/// An axis this short holds channels, which are not averaged.
constexpr int64_t kMostChannels = 4;
constexpr size_t kWidestTable = 256;
constexpr int64_t kSmallestImage = 16;
/// A longer first axis is more likely time than a batch.
constexpr size_t kLargestBatch = 256;

bool is_signal(const Tensor& tensor) {
  return is_floating(tensor.type()) || tensor.type() == DataType::kUint8 ||
         tensor.type() == DataType::kInt8;
}

size_t batch_rows(const Tensors& sample) {
  std::optional<size_t> rows;
  for (const Tensor& input : sample) {
    if (input.rank() == 0) continue;
    const bool is_lone_image = input.rank() == 3 && input.dim(0) == 3;
    if (!input.is_plain() || is_lone_image || input.dim(0) != rows.value_or(input.dim(0))) return 1;
    rows = input.dim(0);
  }
  const bool has_rows = std::ranges::any_of(sample, [](const Tensor& t) { return t.rank() > 1; });
  const size_t count = rows.value_or(1);
  return has_rows && count > 1 && count <= kLargestBatch ? count : 1;
}

/// Shrinks the middle axis of [outer, length, inner] to `cells`.
template <typename T>
std::vector<float> pooled_along(std::span<const T> values, size_t length, size_t inner,
                                size_t cells) {
  std::vector<float> means(values.size() / length * cells);
  for (size_t block = 0; block * inner < means.size(); ++block) {
    const size_t cell = block % cells;
    const size_t first = cell * length / cells;
    const size_t end = (cell + 1) * length / cells;
    float* sums = &means[block * inner];
    for (size_t i = first; i < end; ++i) {
      const T* line = &values[(block / cells * length + i) * inner];
      for (size_t k = 0; k < inner; ++k) sums[k] += static_cast<float>(line[k]);
    }
    for (size_t k = 0; k < inner; ++k) sums[k] /= static_cast<float>(end - first);
  }
  return means;
}

SampleSketch::Part append_cells(const Tensor& row, std::vector<float>& cells) {
  Shape sides = row.shape();
  std::erase_if(sides, [](int64_t size) { return size <= kMostChannels; });
  auto channels = static_cast<double>(row.size());
  for (const int64_t side : sides) channels /= static_cast<double>(side);
  const auto most = static_cast<size_t>(std::max(
      1.0,
      std::pow(kSketchCells / channels, 1 / std::max(1.0, static_cast<double>(sides.size())))));

  Tensor means = row.type() == DataType::kUint8 ? row : convert(row, DataType::kFloat);
  if (!all_finite(means)) {
    std::vector<float> filled(std::from_range, means.values<float>());
    std::ranges::replace_if(filled, [](float value) { return !std::isfinite(value); }, 0.0F);
    means = vector_tensor(std::move(filled));
  }
  size_t inner = row.size();
  for (const int64_t size : row.shape()) {
    const auto length = static_cast<size_t>(size);
    inner /= length;
    if (size <= kMostChannels || length <= most) continue;
    means = vector_tensor(means.type() == DataType::kUint8
                              ? pooled_along(means.values<uint8_t>(), length, inner, most)
                              : pooled_along(means.values<float>(), length, inner, most));
  }
  means = convert(means, DataType::kFloat);
  for (const float mean : means.values<float>()) cells.push_back(std::isfinite(mean) ? mean : 0);
  const bool is_image = sides.size() == 2 && std::ranges::min(sides) >= kSmallestImage;
  return {.cells = means.size(),
          .is_table = sides.size() < 2 && row.size() <= kWidestTable,
          .image_side = is_image ? static_cast<size_t>(std::ranges::min(sides)) : 0};
}

SampleSketch sketch_of_tokens(const Tensors& sample, const Tensor& mask) {
  const std::span<const int64_t> is_token = mask.values<int64_t>();
  std::vector<uint64_t> hashes(mask.dim(0));
  for (const Tensor& input : sample) {
    if (input.shape() != mask.shape()) continue;
    const size_t size = element_size(input.type());
    for (size_t i = 0; i < is_token.size(); ++i) {
      uint64_t& hash = hashes[i / mask.dim(1)];
      if (is_token[i] != 0) hash = hash_bytes(input.bytes().substr(i * size, size), hash);
    }
  }
  const Tensor exact = vector_tensor(std::move(hashes));
  return {.cells = Tensor(Shape{mask.shape()[0], 0}, std::vector<float>()),
          .exact = exact,
          .tokens = exact};
}

/// Padding, or the length of a clip, would outweigh what is heard in it.
SampleSketch sketch_of_clip(const Tensors& fields) {
  const Tensor& outline = fields.back();
  uint64_t exact = 0;
  for (const Tensor& field : fields) exact = hash_bytes(field.bytes(), exact);
  return {.parts = {{.cells = outline.size()}},
          .cells = outline.reshaped({1, outline.shape()[0]}),
          .exact = vector_tensor<uint64_t>({exact}),
          .tokens = vector_tensor<uint64_t>({0})};
}

}  // namespace

SampleSketch sketch_of(const Tensors& sample, const Truth& truth) {
  if (const auto mask = truth.find(kTokenMaskField); mask != truth.end())
    return sketch_of_tokens(sample, mask->second);
  if (truth.contains(kClipSecondsField)) return sketch_of_clip(sample);
  const size_t rows = batch_rows(sample);
  SampleSketch sketch;
  std::vector<float> cells;
  std::vector<uint64_t> exact(rows);
  std::vector<uint64_t> tokens(rows);
  for (size_t i = 0; i < rows; ++i) {
    sketch.parts.clear();
    for (const Tensor& input : sample) {
      const Tensor row = rows > 1 && input.rank() > 0 ? input.rows(i, 1) : input;
      tokens[i] = hash_bytes(to_string(row.shape()), tokens[i]);
      if (is_signal(row) && row.size() > 0) {
        sketch.parts.push_back(append_cells(row, cells));
      } else {
        tokens[i] = hash_bytes(row.bytes(), tokens[i]);
      }
      exact[i] = hash_bytes(row.bytes(), exact[i] ^ tokens[i]);
    }
  }
  const Shape shape{static_cast<int64_t>(rows), static_cast<int64_t>(cells.size() / rows)};
  sketch.cells = Tensor(shape, std::move(cells));
  sketch.exact = vector_tensor(std::move(exact));
  sketch.tokens = vector_tensor(std::move(tokens));
  return sketch;
}

}  // namespace onnxtune::data
