#include "tasks/task.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "base/hash.h"
#include "base/json.h"

namespace onnxtune::tasks {

bool Task::is_answered(size_t output) const {
  return predicts_tokens || output == classifier.output ||
         (positions && output == positions->output) || (embedding && output == embedding->output) ||
         (detector && detector->outputs().contains(output)) ||
         std::ranges::contains(side_answers, output, &PositionHead::output);
}

std::string Task::class_name(int64_t number) const {
  const bool named = number >= 0 && number < std::ssize(class_names) &&
                     !class_names[number].empty() && !class_names[number].starts_with("LABEL_");
  return named ? class_names[number] : text("class {}", number);
}

std::string Task::key() const {
  const Json parts{roles,
                   recurrence.led_to,
                   classifier.multi_label,
                   detector ? to_string(detector->kind) : "",
                   embedding ? to_string(embedding->pooling) : "",
                   labelled,
                   predicts_tokens,
                   class_of_label,
                   class_names};
  return hash_name(hash_bytes(to_text(parts)));
}

bool holds_ids(const Tensor& output) {
  return output.type() == DataType::kBool || output.type() == DataType::kString ||
         (!is_floating(output.type()) && element_size(output.type()) > 1);
}

bool is_distribution(std::span<const float> row) {
  return std::ranges::all_of(row, [](float value) { return value >= 0; }) &&
         std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 2e-3;
}

data::Example with_token_mask(data::Example example, const Task& task,
                              const std::function<Tensors()>& feed) {
  if (!task.mask_input || example.truth.contains(data::kTokenMaskField)) return example;
  const Tensor given = feed().at(*task.mask_input);
  std::vector<int64_t> mask;
  for (const long double value : numbers_of(given)) mask.push_back(value == 0 ? 0 : 1);
  // An additive mask is 0 at the tokens, and then says nothing here.
  if (std::ranges::all_of(numbers_of(given), [](long double value) { return value >= 0; }) &&
      std::ranges::contains(mask, 1))
    example.truth[data::kTokenMaskField] = Tensor(given.shape(), std::move(mask));
  return example;
}

}  // namespace onnxtune::tasks
