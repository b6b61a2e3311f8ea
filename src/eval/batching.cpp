#include "eval/batching.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "tasks/signals.h"

namespace onnxtune::eval {
namespace {

/// Kernels sum in another order for a batch, but stay well above this.
constexpr double kUnmixedDb = 50;
constexpr size_t kLargestBatch = 32;
/// Of a batch's inputs and outputs, unless two samples take more.
constexpr size_t kBatchBytes = size_t{32} << 20U;

/// How many entries the axes before `axis` have.
size_t outer_size(const Tensor& tensor, size_t axis) {
  return std::ranges::fold_left(std::span(tensor.shape()).first(axis), size_t{1},
                                [](size_t size, int64_t dim) { return size * dim; });
}

Tensor resized_along(const Tensor& like, size_t axis, size_t length, std::string bytes) {
  Shape shape = like.shape();
  shape[axis] = static_cast<int64_t>(length);
  return {like.type(), std::move(shape), Bytes::own(std::move(bytes))};
}

/// `length` entries of an axis from `first` on, starting over at its end.
Tensor cycled_along(const Tensor& tensor, size_t axis, size_t first, size_t length) {
  if (!tensor.is_plain()) return tensor.rows(first, length);
  const size_t outer = outer_size(tensor, axis);
  const size_t entry = tensor.size() == 0 ? 0 : tensor.bytes().size() / outer / tensor.dim(axis);
  std::string bytes;
  for (size_t block = 0; entry > 0 && block < outer; ++block) {
    for (size_t i = first; i < first + length; ++i)
      bytes +=
          tensor.bytes().substr((block * tensor.dim(axis) + i % tensor.dim(axis)) * entry, entry);
  }
  return resized_along(tensor, axis, length, std::move(bytes));
}

/// The first `kept` entries of an axis, and then zeros up to `length`.
Tensor padded_along(const Tensor& tensor, size_t axis, size_t kept, size_t length) {
  const size_t outer = outer_size(tensor, axis);
  const size_t entry = tensor.bytes().size() / outer / tensor.dim(axis);
  std::string bytes;
  for (size_t block = 0; block < outer; ++block) {
    bytes += tensor.bytes().substr(block * tensor.dim(axis) * entry, kept * entry);
    bytes.append((length - kept) * entry, '\0');
  }
  return resized_along(tensor, axis, length, std::move(bytes));
}

/// A longer one is cut so that it is padded too, since padding widens the ranges inside a model.
/// The result is `like` itself, if `tensor` cannot take its shape.
Tensor shaped_like(Tensor tensor, const Tensor& like, size_t batch_axis) {
  if (tensor.shape() == like.shape()) return tensor;
  if (!tensor.is_plain() || tensor.size() == 0 || like.size() == 0 || tensor.rank() != like.rank())
    return like;
  for (size_t axis = 0; axis < like.rank(); ++axis) {
    const size_t own = tensor.dim(axis);
    const size_t length = like.dim(axis);
    if (own == length) continue;
    tensor = axis == batch_axis
                 ? cycled_along(tensor, axis, 0, length)
                 : padded_along(tensor, axis, own < length ? own : (length + 1) / 2, length);
  }
  return tensor;
}

Tensor joined_along(std::span<const Tensor> parts, size_t axis) {
  const Tensor& first = parts.front();
  const size_t outer = outer_size(first, axis);
  std::string bytes;
  for (size_t block = 0; block < outer; ++block) {
    for (const Tensor& part : parts) {
      const size_t size = part.bytes().size() / outer;
      bytes += part.bytes().substr(block * size, size);
    }
  }
  return resized_along(first, axis, first.dim(axis) * parts.size(), std::move(bytes));
}

/// The free axis of that name; or else the first axis, if that is free; or else a free one without
/// a name. Text only joins along its first axis.
std::optional<size_t> batch_axis(const ValueInfo& input, const std::string& symbol) {
  if (!input.dims) return 0;
  const std::vector<Dim>& dims = *input.dims;
  const auto named = [&](const std::string& name) {
    return std::ranges::find_if(dims,
                                [&](const Dim& dim) { return !dim.fixed() && dim.symbol == name; });
  };
  auto found = named(symbol);
  if (found == dims.end()) found = dims.empty() || dims[0].fixed() ? named("") : dims.begin();
  if (found == dims.end() || (input.type == DataType::kString && found != dims.begin()))
    return std::nullopt;
  return found - dims.begin();
}

/// The names of the free axes that come first, or are called a batch. No other is tried, since some
/// kernels trust their lengths, and hang on a feed whose axes do not match.
std::vector<std::string> batch_symbols(std::span<const ValueInfo> inputs) {
  std::vector<std::string> symbols;
  for (const ValueInfo& input : inputs) {
    const std::vector<Dim> dims = input.dims.value_or(std::vector<Dim>(1));
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const std::string name = lower_case(dims[axis].symbol);
      const bool may_be_batch = axis == 0 || name.contains("batch") || name == "n" || name == "b";
      if (!dims[axis].fixed() && may_be_batch && !std::ranges::contains(symbols, dims[axis].symbol))
        symbols.push_back(dims[axis].symbol);
    }
  }
  return symbols;
}

/// Exporters often squeeze those axes away for a single sample.
Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// The axis of `both` that holds `alone` twice.
std::optional<size_t> doubled_axis(const Tensor& alone, const Tensor& both) {
  for (size_t axis = 0; axis < both.rank() && (axis == 0 || both.is_plain()); ++axis) {
    Shape half = both.shape();
    half[axis] /= 2;
    const bool matches = alone.rank() == both.rank()
                             ? half == alone.shape()
                             : without_ones(half) == without_ones(alone.shape());
    if (both.dim(axis) > 0 && both.dim(axis) % 2 == 0 && matches) return axis;
  }
  return std::nullopt;
}

}  // namespace

bool may_take_batches(std::span<const ValueInfo> inputs) { return !batch_symbols(inputs).empty(); }

std::optional<Batching> Batching::find(std::span<const ValueInfo> inputs, const Tensors& first,
                                       const Tensors& second, const data::RunReference& run) {
  std::optional<Batching> found;
  for (const std::string& symbol : batch_symbols(inputs)) {
    Batching batching;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::optional<size_t> axis = batch_axis(inputs[i], symbol);
      batching.input_axes_.push_back(axis < first[i].rank() ? axis : std::nullopt);
    }
    if (!batching.fits(first, second, run)) continue;
    if (!batching.mixes_rows_) return batching;
    if (!found) found = batching;
  }
  return found;
}

/// It also sets all members but the axes of the inputs.
bool Batching::fits(const Tensors& first, const Tensors& second, const data::RunReference& run) {
  const std::optional<Tensors> single = data::outputs_if_taken(run, first);
  if (!single) return false;
  std::optional<Tensors> pair = data::outputs_if_taken(run, join(std::vector{first, second}));
  // The second sample may be no valid one once it is cut.
  if (!pair) pair = data::outputs_if_taken(run, join(std::vector{first, first}));
  if (!pair) return false;
  const Tensors& alone = *single;
  const Tensors& both = *pair;
  size_t bytes = 1;
  for (const Tensors* tensors : {&first, &alone}) {
    for (const Tensor& tensor : *tensors) bytes += tensor.bytes().size();
  }
  most_samples_ = std::clamp<size_t>(kBatchBytes / bytes, 2, kLargestBatch);
  for (size_t i = 0; i < alone.size(); ++i) {
    output_axes_.push_back(doubled_axis(alone[i], both[i]));
    if (!output_axes_.back() && alone[i].shape() != both[i].shape()) return false;
  }
  const Tensors own = part(both, 0, 2, alone);
  for (size_t i = 0; i < alone.size(); ++i) {
    mixes_rows_ =
        mixes_rows_ ||
        (is_floating(alone[i].type()) &&
         stats::to_db(tasks::compare_signal({}, alone[i], own[i]).power.ratio()) < kUnmixedDb);
  }
  return std::ranges::any_of(output_axes_, &std::optional<size_t>::has_value);
}

std::string Batching::kind_of(const Tensors& feed) const {
  std::string kind;
  for (size_t i = 0; i < feed.size(); ++i)
    kind +=
        to_string(feed[i].shape()) + (input_axes_[i] ? "" : hash_name(hash_bytes(feed[i].bytes())));
  return kind;
}

Tensors Batching::join(std::span<const Tensors> feeds) const {
  Tensors batch = feeds.front();
  for (size_t i = 0; i < batch.size(); ++i) {
    const std::optional<size_t> axis = input_axes_[i];
    if (!axis) continue;
    Tensors parts;
    for (const Tensors& feed : feeds) parts.push_back(shaped_like(feed[i], batch[i], *axis));
    batch[i] = joined_along(parts, *axis);
  }
  return batch;
}

Tensors Batching::part(const Tensors& outputs, size_t index, size_t count,
                       const Tensors& alone) const {
  Tensors own = outputs;
  for (size_t i = 0; i < own.size(); ++i) {
    const std::optional<size_t> axis = output_axes_[i];
    if (!axis || *axis >= own[i].rank()) continue;
    const size_t length = own[i].dim(*axis) / count;
    own[i] = cycled_along(own[i], *axis, index * length, length);
    if (own[i].size() == alone[i].size()) own[i] = own[i].reshaped(alone[i].shape());
  }
  return own;
}

}  // namespace onnxtune::eval
