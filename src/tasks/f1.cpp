#include "tasks/class_counts.h"
#include "tasks/entities.h"
#include "tasks/flips.h"

namespace onnxtune::tasks {
namespace {

template <typename Thing, typename ClassOf>
void add_things(ClassTally& tally, const std::set<Thing>& truth, const std::set<Thing>& reference,
                const std::set<Thing>& model, const ClassOf& class_of) {
  std::set<Thing> all = truth;
  all.insert(reference.begin(), reference.end());
  all.insert(model.begin(), model.end());
  for (const Thing& thing : all)
    tally.add(class_of(thing), truth.contains(thing), reference.contains(thing),
              model.contains(thing));
}

ClassTally tally_entities(const Observation& seen) {
  ClassTally tally;
  if (!seen.example.truth.contains(data::kTagsField)) return tally;
  const std::vector<std::string> types = entity_types(seen.task);
  add_things(
      tally, entities_of(labelled_tags(seen.task, seen.example)),
      entities_of(given_tags(seen.task, seen.example, seen.reference)),
      entities_of(given_tags(seen.task, seen.example, seen.outputs)),
      [&](const Entity& entity) { return std::ranges::find(types, entity.type) - types.begin(); });
  return tally;
}

ClassTally tally_classes(const Observation& seen) {
  const Classifier& classifier = seen.task.classifier;
  const size_t output = classifier.output.value_or(0);
  const std::vector<ClassSet> truth = labelled_classes(seen.task, seen.example);
  const std::vector<ClassSet> expected = decided_classes(classifier, seen.reference.at(output));
  const std::vector<ClassSet> got = decided_classes(classifier, seen.outputs.at(output));
  ClassTally tally;
  for (size_t row = 0; row < truth.size(); ++row) {
    const auto set_in = [&](const std::vector<ClassSet>& rows) {
      return row < rows.size() ? std::set(std::from_range, rows[row]) : std::set<int64_t>();
    };
    add_things(tally, set_in(truth), set_in(expected), set_in(got), std::identity());
  }
  return tally;
}

/// As scikit-learn's for classes: of class 1 where there are two, the macro average where there are
/// more, and the micro average of a multi-label model. As seqeval's for entities. Its further
/// tables hold which of those it is, and a classifier's answers.
struct F1Drop : ClassCountMetric {
  F1Drop() : ClassCountMetric("f1", "F1", Overlap::kF1) {}

  bool applies(const Task& task) const override {
    return task.labelled && !task.transcribe &&
           (task.classifier.output || task.has_positions(Role::kTokens));
  }

  Stats observe(const Observation& seen) const override {
    const Classifier& classifier = seen.task.classifier;
    const auto kept = [](Average how) { return std::vector<int64_t>{std::to_underlying(how)}; };
    if (!classifier.output) return tally_entities(seen).stats().add(kept(Average::kMicro));
    Average how = classifier.classes <= 2 ? Average::kBinary : Average::kMacro;
    if (classifier.multi_label && classifier.classes > 1) how = Average::kMicro;
    Stats stats = tally_classes(seen).stats().add(kept(how));
    if (how != Average::kMicro)
      stats.tables.push_back(Metrics::at(MetricId::kAgreement).observe(seen).tables[0]);
    return stats;
  }

  Average average(StatsList stats) const override {
    return static_cast<Average>(stats[0]->rows<int64_t>(1)[0]);
  }

  std::string name_of(const Task& task, int64_t number) const override {
    return task.classifier.output ? task.class_name(number) : entity_types(task).at(number);
  }

  /// With one answer to a sample, few change, and how far the close calls moved says more.
  std::optional<double> likely_loss(StatsList stats) const override {
    if (average(stats) == Average::kMicro) return ClassCountMetric::likely_loss(stats);
    std::vector<Answer> answers;
    for (const Stats* sample : stats)
      answers.insert(answers.end(), sample->rows<Answer>(2).begin(), sample->rows<Answer>(2).end());
    return 2 * kNetLossPerFlip * expected_flip_rate(std::move(answers));
  }
};

const Metrics::Add<F1Drop> f1_metric(MetricId::kF1Drop);

}  // namespace
}  // namespace onnxtune::tasks
