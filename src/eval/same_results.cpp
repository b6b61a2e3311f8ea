#include "eval/same_results.h"

#include "tasks/signals.h"

namespace onnxtune::eval {
namespace {

Tensor mirrored(const Tensor& tensor) {
  const size_t step = element_size(tensor.type());
  std::string bytes;
  for (size_t i = tensor.size(); i-- > 0;) bytes += tensor.bytes().substr(i * step, step);
  return {tensor.type(), tensor.shape(), Bytes::own(std::move(bytes))};
}

Tensor with_ends_hidden(const Tensor& mask) {
  const size_t length = mask.dim(1);
  const size_t bytes = (length + 1) / 4 * element_size(mask.type());
  std::string all(mask.bytes());
  const auto row = std::span(all).last(length * element_size(mask.type()));
  std::ranges::fill(row.first(bytes), 0);
  std::ranges::fill(row.last(bytes), 0);
  return {mask.type(), mask.shape(), Bytes::own(std::move(all))};
}

}  // namespace

std::vector<Tensors> results_of(const engine::Session& session, const std::vector<Tensors>& feeds) {
  std::vector<Tensors> results;
  for (const Tensors& feed : feeds) {
    Tensors& kept = results.emplace_back();
    for (const Tensor& output : session.run(feed)) kept.push_back(output.detached());
  }
  return results;
}

double worst_db(const std::vector<Tensors>& expected, const std::vector<Tensors>& actual) {
  double worst = 0;
  for (size_t output = 0; output < expected.front().size(); ++output) {
    if (!is_floating(expected.front()[output].type())) continue;
    stats::Power power;
    for (size_t i = 0; i < expected.size(); ++i)
      power += tasks::compare_signal({}, expected[i].at(output), actual[i].at(output)).power;
    worst = std::max(worst, power.ratio());
  }
  return stats::to_db(worst);
}

Tensors padded_batch(std::span<const ValueInfo> inputs, const Tensors& feed) {
  Tensors batch = feed;
  for (size_t i = 0; i < batch.size(); ++i) {
    Tensor& value = batch[i];
    const Shape declared = inputs[i].sizes();
    if (!value.is_plain() || declared.empty() || value.rank() == 0) continue;
    if (declared[0] < 0) value = concatenate(std::array{value, mirrored(value)});
    if (inputs[i].name.contains("mask") && value.rank() == 2 && value.size() > 0)
      value = with_ends_hidden(value);
  }
  return batch;
}

}  // namespace onnxtune::eval
