#pragma once

#include <array>

#include "onnxtune/format.h"

// The formats that are chosen where the user names none.

namespace onnxtune::formats {

/// It loses next to nothing, so it needs no measuring.
constexpr Format kSafestFormat = Format::kW16;
/// It suits most layers, and needs no samples.
constexpr Format kPlainFormat = Format::kW8;

/// What a layer falls back to, before fp32.
constexpr std::array kFallbackFormats{kPlainFormat, kSafestFormat};

/// The same, before those, where weights are to stay packed in memory.
constexpr Format kPackedFallback = Format::kInt8Block;

/// The same, before all others, from a format that has one range for all rows.
constexpr Format kRowFallback = Format::kInt8Token;

/// The same from 8-bit activations, on a device that has only integers.
constexpr Format kWideFallback = Format::kInt16;

/// Whether a layer in `format` gains by falling back to `fallback`.
inline bool is_safer(Format fallback, Format format) {
  if (fallback == kSafestFormat) return format != fallback;
  if (info_of(format).is_block() && info_of(format).bits == 8)
    return format != kPackedFallback || fallback != kPackedFallback;
  return info_of(format).computes_in_integers() || info_of(format).bits < info_of(fallback).bits;
}

/// A weight's share of the error is probed in the first of these that it was rounded to.
constexpr std::array kProbeFormats{kPlainFormat,      Format::kInt4Float, Format::kInt4,
                                   Format::kInt4Wide, Format::kInt8Block, Format::kInt8Wide,
                                   kSafestFormat,     Format::kFp16};
/// What rounding a block kernel's input costs is probed in the first of these.
constexpr std::array kInputProbeFormats{Format::kInt8Wide, Format::kInt8Block};

/// The stepwise strategy begins with the first of these that a layer can take.
constexpr std::array kIntegerFormats{Format::kInt8, Format::kInt8Dynamic};

/// What a search that was stopped early tries, in order. If these are forbidden, it tries the
/// others, from the widest.
constexpr std::array kHurriedFormats{kPackedFallback, kPlainFormat, kSafestFormat, Format::kFp16};

}  // namespace onnxtune::formats
