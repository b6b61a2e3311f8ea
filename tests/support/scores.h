#pragma once

#include "tasks/criteria.h"
#include "tasks/flips.h"

// Scores of a classifier, from rows of class scores.

namespace onnxtune::test {

inline tasks::Task labelled_classifier(size_t classes) {
  return {.roles = {Role::kClasses},
          .signals = {{.channel_axis = 1, .channels = classes}},
          .classifier = {0, classes},
          .labelled = true};
}

inline tasks::Score score_row(const std::vector<float>& reference, const std::vector<float>& actual,
                              int64_t label = 0) {
  const Shape shape{1, std::ssize(reference)};
  return tasks::Scorer(labelled_classifier(reference.size()))
      .score({.truth = data::class_truth({label})}, {Tensor(shape, reference)},
             {Tensor(shape, actual)});
}

inline tasks::Criteria criteria_of(const Budget& budget) {
  return {budget, labelled_classifier(2), "model"};
}

inline double estimate_of(const std::string& metric, const tasks::Scores& scores) {
  return tasks::Scorer(labelled_classifier(2)).estimates(scores).at(metric);
}

inline double forecast_flip_rate(const tasks::Scores& scores) {
  return expected_flip_rate(all_answers(stats_of(scores, tasks::kAnswers)));
}

}  // namespace onnxtune::test
