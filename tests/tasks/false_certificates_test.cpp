#include <gtest/gtest.h>

#include <iostream>
#include <random>

#include "tasks/scorer.h"

// A certificate is false when the interval's bad end keeps a budget that the model breaks. That is
// likeliest for a budget just under the true drop, so these count the intervals that end below it.

namespace onnxtune::tasks {
namespace {

using Random = std::mt19937_64;

/// How a model differs from its reference.
struct Damage {
  double noise = 0;   ///< On every sample.
  double ruined = 0;  ///< The share of samples on which it is simply wrong.
};

struct Simulation {
  const char* name;
  const char* metric;
  size_t classes;
  Damage damage;
};

double gaussian(Random& random) { return std::normal_distribution()(random); }
double uniform(Random& random) { return std::uniform_real_distribution()(random); }

/// Low classes are common and high ones rare, as in real sets.
int64_t skewed_class(size_t classes, Random& random) {
  return static_cast<int64_t>(std::pow(uniform(random), 1.5) * static_cast<double>(classes));
}

Tensor rows_tensor(std::vector<float> values, int64_t columns) {
  const int64_t rows = std::ssize(values) / columns;
  return vector_tensor(std::move(values)).reshaped({rows, columns});
}

Score classified(const Scorer& scorer, const Simulation& how, Random& random) {
  const int64_t label = skewed_class(how.classes, random);
  const bool ruined = uniform(random) < how.damage.ruined;
  std::vector<float> reference;
  std::vector<float> model;
  for (int64_t i = 0; std::cmp_less(i, how.classes); ++i) {
    const double logit = gaussian(random) + (i == label ? 2.5 : 0);
    reference.push_back(static_cast<float>(logit));
    model.push_back(
        static_cast<float>(ruined ? -logit : logit + how.damage.noise * gaussian(random)));
  }
  const auto columns = static_cast<int64_t>(how.classes);
  return scorer.score({.truth = data::class_truth({label})}, {rows_tensor(reference, columns)},
                      {rows_tensor(model, columns)});
}

/// Each object is found with some error, and beside it is a false alarm.
Score detected(const Scorer& scorer, const Simulation& how, Random& random) {
  constexpr double kSide = 40;
  const bool ruined = uniform(random) < how.damage.ruined;
  std::vector<double> labelled;
  std::vector<float> reference;
  std::vector<float> model;
  const auto objects = static_cast<int64_t>(1 + random() % 3);
  for (int64_t object = 0; object < 2 * objects; ++object) {
    const double left = 100 * static_cast<double>(object);
    const auto label = static_cast<double>(skewed_class(how.classes, random));
    const bool real = object < objects;
    if (real) labelled.insert(labelled.end(), {left, 0, kSide, kSide, label, 0});
    for (const double edge : {left, 0.0, left + kSide, kSide}) {
      const double place = edge + 3 * gaussian(random);
      reference.push_back(static_cast<float>(place));
      model.push_back(static_cast<float>(place + 3 * how.damage.noise * gaussian(random)));
    }
    const double score = 0.05 + 0.6 * uniform(random) + (real ? 0.3 : 0);
    reference.insert(reference.end(), {static_cast<float>(score), static_cast<float>(label)});
    model.insert(model.end(), {ruined ? 0 : static_cast<float>(score), static_cast<float>(label)});
  }
  const data::Truth truth{{data::kBoxesField, vector_tensor(labelled).reshaped({objects, 6})}};
  return scorer.score({.truth = truth}, {rows_tensor(reference, 6)}, {rows_tensor(model, 6)});
}

Task task_for(const Simulation& how, bool detects) {
  Task task{.outputs = {{"y", DataType::kFloat}},
            .roles = {detects ? Role::kDetections : Role::kClasses},
            .signals = {{0}},
            .labelled = true};
  if (!detects) {
    task.classifier = {.output = 0, .classes = how.classes};
    return task;
  }
  task.detector = DetectorHead();
  task.class_of_label.resize(how.classes);
  std::ranges::iota(task.class_of_label, 0);
  return task;
}

class FalseCertificates : public testing::TestWithParam<Simulation> {
 protected:
  static double share(size_t samples, size_t trials) {
    constexpr size_t kPopulation = 20'000;
    const Simulation& how = GetParam();
    const bool detects = std::string_view(how.metric) == "map_drop";
    const Scorer scorer(task_for(how, detects));
    const Metric& metric = metric_for(
        scorer.task(), *std::ranges::find(metric_infos(), how.metric, &MetricInfo::name));
    Random random(samples);
    Scores all;
    while (all.size() < kPopulation)
      all.push_back((detects ? detected : classified)(scorer, how, random));
    const double truth = metric.reduce(stats_of(all, metric.statistic()));
    EXPECT_GT(truth, 0.005);
    double wrong = 0;
    for (size_t trial = 0; trial < trials; ++trial) {
      Scores drawn;
      while (drawn.size() < samples) drawn.push_back(all[random() % all.size()]);
      wrong += interval_of(metric, drawn, 0.95).value_or(stats::Interval()).high < truth ? 1 : 0;
    }
    std::cout << how.name << ", true drop " << truth << ", " << samples << " samples: " << wrong
              << " false of " << trials << '\n'
              << std::flush;
    return wrong / static_cast<double>(trials);
  }
};

TEST_P(FalseCertificates, AreRareOnAHundredSamples) { EXPECT_LE(share(100, 40), 0.05); }

// `make simulate` runs this one, which takes minutes.
TEST_P(FalseCertificates, DISABLED_AreRareInManyTrials) {
  EXPECT_LE(share(100, 400), 0.05);
  EXPECT_LE(share(1000, 100), 0.05);
}

INSTANTIATE_TEST_SUITE_P(
    Simulated, FalseCertificates,
    testing::Values(Simulation{"MapWithShiftedBoxes", "map_drop", 20, {.noise = 0.3}},
                    Simulation{"MapWithRuinedImages", "map_drop", 20, {.ruined = 0.02}},
                    Simulation{"BinaryF1WithNoise", "f1_drop", 2, {.noise = 0.5}},
                    Simulation{"BinaryF1WithRuinedSamples", "f1_drop", 2, {.ruined = 0.015}},
                    Simulation{"MacroF1WithNoise", "f1_drop", 10, {.noise = 0.3}},
                    Simulation{"MacroF1WithRuinedSamples", "f1_drop", 10, {.ruined = 0.02}}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace onnxtune::tasks
