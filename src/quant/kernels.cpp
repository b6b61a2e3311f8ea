#include "quant/kernels.h"

#include <algorithm>
#include <array>
#include <memory>

// Highway includes this file again for each instruction set. The microkernel below keeps its sums
// in an array, which sizeless vectors cannot be put in.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "quant/kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxtune::quant::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

/// A tile of sums fills most of the registers: 16 of them, or 32 with the widest vectors.
constexpr size_t kLanes = hn::MaxLanes(Tag());
constexpr size_t kTileRows = 6;
constexpr size_t kTileVectors = kLanes >= 16 ? 4 : 2;
constexpr size_t kTileColumns = kTileVectors * kLanes;
/// So that a packed panel stays in the first-level cache, and those it meets in the second.
constexpr size_t kDepth = 6144 / kTileColumns * 4 / 3;
constexpr size_t kMostRows = 64 * kTileRows;

/// Copies columns into panels of `Width`, each contiguous and padded with zeros.
template <size_t Width>
void pack(MatrixView<const float> source, float* panels) {
  const size_t whole = source.columns / Width * Width;
  for (size_t row = 0; row < source.rows; ++row) {
    const float* in = source.row(row);
    float* out = panels + row * Width;
    for (size_t left = 0; left < whole; left += Width)
      hwy::CopyBytes<Width * sizeof(float)>(in + left, out + left * source.rows);
    for (size_t i = 0; i < Width && whole < source.columns; ++i)
      out[whole * source.rows + i] = whole + i < source.columns ? in[whole + i] : 0;
  }
}

template <size_t Vectors>
void add_tile(MatrixView<float> sums, const float* left, const float* right, size_t depth) {
  if constexpr (Vectors > 1) {
    if (sums.columns <= (Vectors - 1) * kLanes) {
      add_tile<Vectors - 1>(sums, left, right, depth);
      return;
    }
  }
  const Tag tag;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array drops the alignment.
  Vector tile[kTileRows * Vectors];
#pragma GCC unroll 24
  for (Vector& sum : tile) sum = hn::Zero(tag);
  for (size_t row = 0; row < sums.rows; ++row) {
    for (size_t i = 0; i < Vectors; ++i) __builtin_prefetch(sums.row(row) + i * kLanes);
  }
  for (size_t k = 0; k < depth; ++k, left += kTileRows, right += kTileColumns) {
#pragma GCC unroll 24
    for (size_t i = 0; i < kTileRows * Vectors; ++i) {
      tile[i] = hn::MulAdd(hn::Set(tag, left[i / Vectors]),
                           hn::Load(tag, right + i % Vectors * kLanes), tile[i]);
    }
  }
#pragma GCC unroll 24
  for (size_t i = 0; i < kTileRows * Vectors; ++i) {
    if (i / Vectors >= sums.rows) break;
    float* out = sums.row(i / Vectors) + i % Vectors * kLanes;
    const size_t count = i % Vectors + 1 < Vectors ? kLanes : sums.columns - i % Vectors * kLanes;
    hn::StoreN(hn::Add(tile[i], hn::LoadN(tag, out, count)), tag, out, count);
  }
}

/// For one row of sums, where packing would cost as much as the products.
void add_row(MatrixView<float> sums, MatrixView<const float> left, MatrixView<const float> right) {
  const Tag tag;
  for (size_t k = 0; k < left.rows; ++k) {
    const Vector factor = hn::Set(tag, *left.row(k));
    for (size_t at = 0; at < sums.columns; at += hn::Lanes(tag)) {
      const size_t count = sums.columns - at;
      const Vector sum = hn::MulAdd(factor, hn::LoadN(tag, right.row(k) + at, count),
                                    hn::LoadN(tag, sums.data + at, count));
      hn::StoreN(sum, tag, sums.data + at, count);
    }
  }
}

void add_products_here(MatrixView<float> sums, MatrixView<const float> left,
                       MatrixView<const float> right) {
  if (sums.rows == 1) {
    add_row(sums, left, right);
    return;
  }
  struct Panels {
    HWY_ALIGN std::array<float, kDepth * kMostRows> left;
    HWY_ALIGN std::array<float, kDepth * kTileColumns> right;
  };
  thread_local const auto panels = std::make_unique<Panels>();
  for (size_t first = 0; first < sums.rows; first += kMostRows) {
    const size_t height = std::min(kMostRows, sums.rows - first);
    for (size_t top = 0; top < left.rows; top += kDepth) {
      const size_t depth = std::min(kDepth, left.rows - top);
      pack<kTileRows>(left.block(top, first, depth, height), panels->left.data());
      for (size_t column = 0; column < sums.columns; column += kTileColumns) {
        const size_t width = std::min(kTileColumns, sums.columns - column);
        for (size_t k = 0; k < depth; ++k) {
          for (size_t at = 0; at < width; at += kLanes) {
            const float* in = right.row(top + k) + column + at;
            hn::Store(hn::LoadN(Tag(), in, width - at), Tag(),
                      &panels->right[k * kTileColumns + at]);
            __builtin_prefetch(in + width, 0, 2);
          }
        }
        for (size_t row = 0; row < height; row += kTileRows) {
          add_tile<kTileVectors>(
              sums.block(first + row, column, std::min(kTileRows, height - row), width),
              &panels->left[row * depth], panels->right.data(), depth);
        }
      }
    }
  }
}

void transpose_here(MatrixView<const float> from, MatrixView<float> to) {
  const hn::FixedTag<float, 4> four;
  const hn::FixedTag<double, 2> two;
  const auto join = [&](auto first, auto second, float* low, float* high) HWY_ATTR {
    const auto [a, b] = std::pair(hn::BitCast(two, first), hn::BitCast(two, second));
    hn::StoreU(hn::BitCast(four, hn::InterleaveLower(two, a, b)), four, low);
    hn::StoreU(hn::BitCast(four, hn::InterleaveUpper(two, a, b)), four, high);
  };
  for_each_in_tiles(from.columns / 4, from.rows / 4, [&](size_t x, size_t y) HWY_ATTR {
    const auto load = [&](size_t i)
                          HWY_ATTR { return hn::LoadU(four, from.row(4 * y + i) + 4 * x); };
    float* out = to.row(4 * x) + 4 * y;
    join(hn::InterleaveLower(four, load(0), load(1)), hn::InterleaveLower(four, load(2), load(3)),
         out, out + to.stride);
    join(hn::InterleaveUpper(four, load(0), load(1)), hn::InterleaveUpper(four, load(2), load(3)),
         out + 2 * to.stride, out + 3 * to.stride);
  });
  for (size_t y = 0; y < from.rows; ++y) {
    for (size_t x = y < from.rows / 4 * 4 ? from.columns / 4 * 4 : 0; x < from.columns; ++x)
      to.row(x)[y] = from.row(y)[x];
  }
}

void round_step_here(const RoundingStep& step) {
  const Tag tag;
  const Vector pair_limit = hn::Set(tag, kPairLimit);
  const Vector importance = hn::Set(tag, step.importance);
  for (size_t at = 0; at < step.values.size(); at += kLanes) {
    const size_t count = step.values.size() - at;
    Vector lowest = hn::Set(tag, step.lowest);
    Vector highest = hn::Set(tag, step.highest);
    if (step.partners) {
      const Vector partner = hn::LoadN(tag, step.partners + at, count);
      lowest = hn::Max(lowest, hn::Sub(hn::Neg(pair_limit), partner));
      highest = hn::Min(highest, hn::Sub(pair_limit, partner));
    }
    const Vector weight = hn::LoadN(tag, &step.values[at], count);
    const Vector scale = hn::LoadNOr(pair_limit, tag, step.scales + at, count);
    const Vector dither = step.dither ? hn::LoadN(tag, step.dither + at, count) : hn::Zero(tag);
    const Vector target = hn::Add(weight, hn::LoadN(tag, step.errors + at, count));
    const Vector code =
        hn::Round(hn::Clamp(hn::Sub(hn::Div(target, scale), dither), lowest, highest));
    const Vector rounded = hn::Mul(hn::Add(code, dither), scale);
    const Vector miss = hn::Sub(target, rounded);
    const Vector cost =
        hn::MulAdd(hn::Mul(miss, importance), miss, hn::LoadN(tag, step.costs + at, count));
    hn::StoreN(code, tag, &step.values[at], count);
    hn::StoreN(hn::Sub(weight, rounded), tag, step.errors + at, count);
    hn::StoreN(cost, tag, step.costs + at, count);
  }
}

void column_peaks_here(MatrixView<const float> values, std::span<float> peaks) {
  const Tag tag;
  for (size_t at = 0; at < values.columns; at += kLanes) {
    const size_t count = values.columns - at;
    Vector low = hn::Zero(tag);
    Vector high = low;
    for (size_t row = 0; row < values.rows; ++row) {
      const Vector value = hn::LoadN(tag, values.row(row) + at, count);
      low = hn::Min(low, value);
      high = hn::Max(high, value);
    }
    hn::StoreN(hn::IfThenElse(hn::Gt(high, hn::Neg(low)), high, low), tag, &peaks[at], count);
  }
}

void nearest_errors_here(MatrixView<const float> values, std::span<const float> weights,
                         std::span<const float> scales, float lowest, float highest,
                         std::span<float> errors) {
  const Tag tag;
  for (size_t at = 0; at < values.columns; at += kLanes) {
    const size_t count = values.columns - at;
    const Vector scale = hn::LoadNOr(hn::Set(tag, 1), tag, &scales[at], count);
    const Vector inverse = hn::Div(hn::Set(tag, 1), scale);
    Vector total = hn::Zero(tag);
    for (size_t row = 0; row < values.rows; ++row) {
      const Vector value = hn::LoadN(tag, values.row(row) + at, count);
      const Vector code = hn::Round(
          hn::Clamp(hn::Mul(value, inverse), hn::Set(tag, lowest), hn::Set(tag, highest)));
      const Vector miss = hn::NegMulAdd(code, scale, value);
      total = hn::MulAdd(hn::Mul(miss, hn::Set(tag, weights[row])), miss, total);
    }
    hn::StoreN(total, tag, &errors[at], count);
  }
}

void clipping_errors_here(MatrixView<const float> magnitudes, std::span<const float> weights,
                          std::span<const float> reaches, std::span<float> errors) {
  const Tag tag;
  for (size_t at = 0; at < magnitudes.columns; at += kLanes) {
    const size_t count = magnitudes.columns - at;
    const Vector reach = hn::LoadN(tag, &reaches[at], count);
    Vector total = hn::Zero(tag);
    for (size_t row = 0; row < magnitudes.rows; ++row) {
      const Vector over =
          hn::ZeroIfNegative(hn::Sub(hn::LoadN(tag, magnitudes.row(row) + at, count), reach));
      total = hn::MulAdd(hn::Mul(over, hn::Set(tag, weights[row])), over, total);
    }
    hn::StoreN(total, tag, &errors[at], count);
  }
}

void to_halves_here(std::span<const float> values, _Float16* halves, float* squares) {
  const Tag tag;
  const hn::Rebind<hwy::float16_t, Tag> half_tag;
  const hn::Rebind<uint16_t, Tag> bits_tag;
  for (size_t at = 0; at < values.size(); at += kLanes) {
    const size_t count = values.size() - at;
    const Vector value = hn::LoadN(tag, &values[at], count);
    const auto half = hn::DemoteTo(half_tag, value);
    const Vector error = hn::Sub(value, hn::PromoteTo(tag, half));
    hn::StoreN(hn::BitCast(bits_tag, half), bits_tag, reinterpret_cast<uint16_t*>(halves + at),
               count);
    hn::StoreN(hn::Mul(error, error), tag, squares + at, count);
  }
}

std::pair<float, float> finite_range_here(std::span<const float> values) {
  const Tag tag;
  Vector low = hn::Zero(tag);
  Vector high = low;
  for (size_t at = 0; at < values.size(); at += hn::Lanes(tag)) {
    const Vector loaded = hn::LoadN(tag, &values[at], values.size() - at);
    const Vector finite = hn::IfThenElseZero(hn::IsFinite(loaded), loaded);
    low = hn::Min(low, finite);
    high = hn::Max(high, finite);
  }
  return {hn::ReduceMin(tag, low), hn::ReduceMax(tag, high)};
}

}  // namespace
}  // namespace onnxtune::quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxtune::quant {

HWY_EXPORT(add_products_here);
HWY_EXPORT(round_step_here);
HWY_EXPORT(transpose_here);
HWY_EXPORT(column_peaks_here);
HWY_EXPORT(nearest_errors_here);
HWY_EXPORT(clipping_errors_here);
HWY_EXPORT(to_halves_here);
HWY_EXPORT(finite_range_here);

void add_products(MatrixView<float> sums, MatrixView<const float> left,
                  MatrixView<const float> right) {
  HWY_DYNAMIC_DISPATCH(add_products_here)(sums, left, right);
}

void round_step(const RoundingStep& step) { HWY_DYNAMIC_DISPATCH(round_step_here)(step); }

void transpose(MatrixView<const float> from, MatrixView<float> to) {
  HWY_DYNAMIC_DISPATCH(transpose_here)(from, to);
}

void column_peaks(MatrixView<const float> values, std::span<float> peaks) {
  HWY_DYNAMIC_DISPATCH(column_peaks_here)(values, peaks);
}

void clipping_errors(MatrixView<const float> magnitudes, std::span<const float> weights,
                     std::span<const float> reaches, std::span<float> errors) {
  HWY_DYNAMIC_DISPATCH(clipping_errors_here)(magnitudes, weights, reaches, errors);
}

void to_halves(std::span<const float> values, _Float16* halves, float* squares) {
  HWY_DYNAMIC_DISPATCH(to_halves_here)(values, halves, squares);
}

void nearest_errors(MatrixView<const float> values, std::span<const float> weights,
                    std::span<const float> scales, float lowest, float highest,
                    std::span<float> errors) {
  HWY_DYNAMIC_DISPATCH(nearest_errors_here)(values, weights, scales, lowest, highest, errors);
}

std::pair<float, float> finite_range(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(finite_range_here)(values);
}

}  // namespace onnxtune::quant
#endif
