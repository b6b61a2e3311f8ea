#pragma once

#include <cstdint>
#include <optional>

#include "base/tensor.h"
#include "data/image/image.h"

namespace onnxtune::data {

/// Makes a model's feed from the fields that a reader gives for a sample, such as its pixels. There
/// is one for each modality. A Dataset caches the fields, which are often far smaller than the
/// feed.
class Processor {
 public:
  virtual ~Processor() = default;

  /// One tensor for each input of the model, in order.
  virtual Tensors to_feed(const Tensors& fields) const = 0;
  /// A digest of everything that to_feed() does.
  virtual uint64_t hash() const = 0;
  /// For reports.
  virtual std::optional<Image> picture(const Tensors& /*fields*/) const { return std::nullopt; }
};

}  // namespace onnxtune::data
