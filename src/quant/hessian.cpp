#include "quant/hessian.h"

#include <cmath>

#include "base/indices.h"
#include "quant/kernels.h"

namespace onnxtune::quant {
namespace {

/// One at random from each of `limit` equal stretches.
std::vector<size_t> choose(size_t positions, size_t limit, Random& random) {
  if (positions <= limit) return indices(positions);
  std::vector<size_t> chosen;
  for (size_t i = 0; i < limit; ++i) {
    const size_t first = i * positions / limit;
    chosen.push_back(first + random.below((i + 1) * positions / limit - first));
  }
  return chosen;
}

struct Axis {
  int64_t input;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad = 0;  ///< Before the first input.
  int64_t output = 0;
};

std::vector<Axis> spatial_axes(const graph::Node& node, const Shape& weight, const Shape& input) {
  const size_t rank = weight.size() - 2;
  const auto strides = node.attribute("strides", Shape(rank, 1));
  const auto dilations = node.attribute("dilations", Shape(rank, 1));
  const auto pads = node.attribute("pads", Shape(2 * rank, 0));
  const auto auto_pad = node.attribute<std::string>("auto_pad", "NOTSET");
  std::vector<Axis> axes;
  for (size_t i = 0; i < rank; ++i) {
    Axis axis{input.at(i + 2), weight[i + 2], strides.at(i), dilations.at(i)};
    const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
    if (node.is("ConvTranspose")) {
      // With an explicit output shape the crop is not known, and a little margin does no harm.
      axis.pad = pads.at(i);
      axis.output = (axis.input - 1) * axis.stride + reach - axis.pad - pads.at(i + rank);
    } else if (auto_pad.starts_with("SAME")) {
      axis.output = (axis.input + axis.stride - 1) / axis.stride;
      const int64_t total =
          std::max<int64_t>(0, (axis.output - 1) * axis.stride + reach - axis.input);
      axis.pad = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    } else {
      axis.pad = pads.at(i);
      axis.output = (axis.input + axis.pad + pads.at(i + rank) - reach) / axis.stride + 1;
    }
    axes.push_back(axis);
  }
  return axes;
}

/// Where in one input channel a kernel tap falls, for an output position; -1 in the padding.
int64_t source_of(std::span<const Axis> axes, bool transposed, int64_t position, int64_t tap) {
  int64_t offset = 0;
  int64_t step = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    const Axis& axis = axes[i];
    const int64_t out = position % axis.output;
    const int64_t shift = tap % axis.kernel * axis.dilation - axis.pad;
    if (transposed && (out - shift) % axis.stride != 0) return -1;
    const int64_t at = transposed ? (out - shift) / axis.stride : out * axis.stride + shift;
    if (at < 0 || at >= axis.input) return -1;
    offset += at * step;
    step *= axis.input;
    position /= axis.output;
    tap /= axis.kernel;
  }
  return offset;
}

Patches convolution_patches(const graph::Node& node, const Shape& weight_shape,
                            const graph::WeightLayout& layout, const Tensor& input, size_t limit,
                            Random& random) {
  const std::vector<Axis> axes = spatial_axes(node, weight_shape, input.shape());
  size_t outputs = 1;
  for (const Axis& axis : axes) outputs *= std::max<int64_t>(axis.output, 0);
  const size_t channels = input.dim(1);
  const size_t area = input.size() / input.dim(0) / channels;
  const std::span<const float> values = input.values<float>();

  Patches patches{.positions = input.dim(0) * outputs};
  const std::vector<size_t> chosen = choose(patches.positions, limit, random);
  patches.values.resize(chosen.size() * channels * layout.taps);
  float* row = patches.values.data();
  for (const size_t position : chosen) {
    for (size_t tap = 0; tap < layout.taps; ++tap) {
      const int64_t source =
          source_of(axes, layout.transposed, static_cast<int64_t>(position % outputs),
                    static_cast<int64_t>(tap));
      if (source < 0) continue;
      const float* in = &values[position / outputs * channels * area + source];
      for (size_t c = 0; c < channels; ++c) row[c * layout.taps + tap] = in[c * area];
    }
    row += channels * layout.taps;
  }
  return patches;
}

/// The triangle is filled in strips of this many rows.
constexpr size_t kStrip = 384;

}  // namespace

Patches sample_patches(const graph::Node& node, const Shape& weight_shape,
                       const graph::WeightLayout& layout, const Tensor& input, size_t limit,
                       Random& random) {
  if (input.size() == 0) return {};
  if (node.named({"Conv", "ConvTranspose", "FusedConv"})) {
    return convolution_patches(node, weight_shape, layout, input, limit, random);
  }
  Patches patches{.positions = input.size() / layout.columns / layout.groups};
  if (layout.groups > 1) return patches;  // A batch of matrices, which broadcasts.
  patches.values.reserve(std::min(limit, patches.positions) * layout.columns);

  const bool by_column = node.attribute<int64_t>("transA", 0) != 0;
  const std::span<const float> values = input.values<float>();
  for (const size_t position : choose(patches.positions, limit, random)) {
    if (!by_column)
      patches.values.append_range(values.subspan(position * layout.columns, layout.columns));
    for (size_t column = 0; by_column && column < layout.columns; ++column)
      patches.values.push_back(values[column * patches.positions + position]);
  }
  return patches;
}

Hessian::Hessian(const graph::WeightLayout& layout, size_t block_width)
    : columns_(layout.columns),
      groups_(layout.groups),
      sums_(groups_ * columns_),
      peaks_(columns_) {
  const size_t count = (columns_ + block_width - 1) / block_width;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = i * columns_ / count;
    blocks_.push_back({first, (i + 1) * columns_ / count - first});
  }
}

Hessian::Hessian(const graph::WeightLayout& layout, const exec::Record& record)
    : columns_(layout.columns),
      groups_(layout.groups),
      rows_(record.fields.at("rows")),
      origin_(exec::copied<float>(record.tensors.at(0))),
      sums_(exec::copied<double>(record.tensors.at(1))),
      peaks_(exec::copied<float>(record.tensors.at(2))) {
  for (const Json& block : record.fields.at("blocks"))
    blocks_.push_back({block.at(0), block.at(1)});
  for (const Tensor& gram : std::span(record.tensors).subspan(3))
    grams_.push_back(exec::copied<float>(gram));
}

exec::Record Hessian::record() const {
  exec::Record record{{{"rows", rows_}},
                      {exec::borrowed(origin_), exec::borrowed(sums_), exec::borrowed(peaks_)}};
  for (const Block& block : blocks_)
    record.fields["blocks"].push_back(Json::array({block.first, block.width}));
  for (const std::vector<float>& gram : grams_) record.tensors.push_back(exec::borrowed(gram));
  return record;
}

void Hessian::add(std::vector<float> patches) {
  const size_t width = groups_ * columns_;
  const MatrixView<float> rows{patches.data(), patches.size() / width, width, width};
  if (rows.rows == 0) return;
  if (origin_.empty()) {
    origin_.resize(width);
    const float share = 1 / static_cast<float>(rows.rows);
    for (size_t row = 0; row < rows.rows; ++row) {
      for (size_t i = 0; i < width; ++i) origin_[i] += rows.row(row)[i] * share;
    }
    for (size_t group = 0; group < groups_; ++group) {
      for (const Block& block : blocks_) grams_.emplace_back(block.width * block.width);
    }
  }
  for (size_t row = 0; row < rows.rows; ++row) {
    for (size_t i = 0; i < columns_; ++i)
      peaks_[i] = std::max(peaks_[i], std::abs(rows.row(row)[i]));
    for (size_t i = 0; i < width; ++i) sums_[i] += rows.row(row)[i] -= origin_[i];
  }
  rows_ += rows.rows;

  for (size_t index = 0; index < grams_.size(); ++index) {
    const auto [first, size] = blocks_[index % blocks_.size()];
    const MatrixView<float> gram{grams_[index].data(), size, size, size};
    const auto inputs =
        rows.block(0, index / blocks_.size() * columns_ + first, rows.rows, size).readable();
    for (size_t top = 0; top < size; top += kStrip) {
      const size_t height = std::min(kStrip, size - top);
      add_products(gram.block(top, top, height, size - top),
                   inputs.block(0, top, rows.rows, height),
                   inputs.block(0, top, rows.rows, size - top));
    }
  }
}

bool Hessian::usable() const {
  return rows_ > 0 && std::ranges::all_of(grams_, [](const std::vector<float>& gram) {
           return std::ranges::all_of(gram, [](float value) { return std::isfinite(value); });
         });
}

double Hessian::mean(size_t group, size_t column) const {
  const size_t at = group * columns_ + column;
  return origin_[at] + sums_[at] / static_cast<double>(rows_);
}

double Hessian::power(size_t group, size_t block, size_t i, bool centred) const {
  const auto [first, width] = blocks_[block];
  const double per_row = 1 / static_cast<double>(rows_);
  const double sum = sums_[group * columns_ + first + i];
  const double variance =
      (grams_[group * blocks_.size() + block][i * width + i] - sum * sum * per_row) * per_row;
  return centred ? variance : variance + std::pow(mean(group, first + i), 2);
}

void Hessian::covariances(size_t group, size_t block, size_t i, std::span<float> row) const {
  const auto [first, width] = blocks_[block];
  const double per_row = 1 / static_cast<double>(rows_);
  const double* sums = &sums_[group * columns_ + first];
  const float* gram = &grams_[group * blocks_.size() + block][i * width];
  const double own = sums[i] * per_row;
  for (size_t j = i + 1; j < width; ++j)
    row[j] = static_cast<float>((gram[j] - own * sums[j]) * per_row);
}

}  // namespace onnxtune::quant
