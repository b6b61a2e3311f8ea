#include "tasks/infer.h"

#include "tasks/budget.h"
#include "tasks/heads.h"
#include "tasks/label_check.h"
#include "tasks/speech/ctc.h"
#include "tasks/state.h"

namespace onnxtune::tasks {
namespace {

/// More channels than this are not watched one by one: the scores would outgrow the outputs.
constexpr size_t kMaxChannels = 512;
/// With fewer ids in a sample, most probes would change none.
constexpr size_t kDenseIds = 256;

/// [N, C, H, W], [N, C, anchors] or [..., C]: whichever of the two axes is the shorter.
size_t channel_axis(const Tensor& output) {
  const size_t last = output.rank() - 1;
  if (output.rank() == 4) return output.dim(last) <= 4 && output.dim(1) > 4 ? last : 1;
  return output.rank() == 3 && output.dim(last) > kMaxChannels ? 1 : last;
}

void check_role_names(const TaskEvidence& evidence) {
  const std::vector<std::string> names = value_names(evidence.signature.outputs);
  for (const auto& [name, role] : evidence.hints.options.roles) {
    if (!std::ranges::contains(names, name))
      throw input_error("@role: there is no output '{}', only {}", name, join_some(names));
  }
}

bool gives_role(const TaskEvidence& evidence, Role role) {
  return std::ranges::any_of(evidence.hints.options.roles,
                             [&](const auto& entry) { return entry.second == role; });
}

/// The role that the user's options or labels say that the answers have, if they do.
std::optional<Role> asked_head(const TaskEvidence& evidence) {
  if (evidence.hints.options.detector) return Role::kDetections;
  for (const Role role : {Role::kDetections, Role::kClasses, Role::kTokens, Role::kPixels}) {
    if (gives_role(evidence, role)) return role;
  }
  if (evidence.example(0).read_mask) return Role::kPixels;
  if (evidence.has_truth(data::kTagsField)) return Role::kTokens;
  if (evidence.has_truth(data::kSimilarityField)) return Role::kEmbedding;
  return std::nullopt;
}

void find_head(const TaskEvidence& evidence, Task& task) {
  const Classifier classifier = find_classifier(evidence);
  const auto takes = [&](Role role) {
    if (role == Role::kDetections) return (task.detector = find_detector(evidence)).has_value();
    if (role == Role::kEmbedding) return (task.embedding = find_embedding(evidence)).has_value();
    if (role == Role::kClasses) return (task.classifier = classifier).output.has_value();
    return (task.positions = find_positions(evidence, role)).has_value();
  };
  std::vector order{Role::kDetections, Role::kClasses, Role::kTokens, Role::kPixels,
                    Role::kEmbedding};
  if (const std::optional<Role> asked = asked_head(evidence)) order.insert(order.begin(), *asked);
  task.classifier.problem = classifier.problem;
  const auto head = std::ranges::find_if(order, takes);
  if (task.positions) task.roles[task.positions->output] = *head;
  if (!task.detector) return;
  for (const size_t output : task.detector->outputs()) task.roles[output] = Role::kDetections;
}

/// Boxes that are ready to use come in any order, whatever made them.
RowSet rows_of_boxes(const DetectorHead& head, const Tensors& first) {
  RowSet set;
  for (const size_t output : head.outputs())
    set.columns.push_back({output, first[head.boxes].rank() - 2});
  return set;
}

/// A row of numbers may be anything. It only counts as class scores if something says that it is.
bool is_surely_classes(const TaskEvidence& evidence, const Task& task, size_t output) {
  const Classifier& classifier = task.classifier;
  return task.labelled || classifier.gives_probabilities || classifier.multi_label ||
         evidence.hints.config.architecture.ends_with("Classification") ||
         limits_answers(evidence.hints.budget) ||
         (is_named(task.outputs[output], {"logit"}) && !classifier.has_flat_softmax);
}

Role role_by_form(const TaskEvidence& evidence, size_t output, const Tensor& first) {
  if (state_input(evidence.signature, evidence.hints.options, output)) return Role::kState;
  if (is_embedding(evidence, output)) return Role::kEmbedding;
  return first.defined() && holds_ids(first) ? Role::kIds : Role::kValues;
}

void assign_roles(const TaskEvidence& evidence, const Tensors& first, Task& task) {
  for (size_t i = 0; i < task.roles.size(); ++i) {
    const std::optional<Role> given = evidence.given_role(i);
    if (!given && !task.is_answered(i)) task.roles[i] = role_by_form(evidence, i, first[i]);
    if (task.embedding && task.embedding->output == i && !task.embedding->is_score)
      task.roles[i] = Role::kEmbedding;
    if (!given) continue;
    if (given == Role::kDetections && (!task.detector || !task.is_answered(i)))
      throw unfit_role(evidence, i, "the boxes, scores or classes of a detector");
    const bool is_answer =
        given == Role::kClasses || given == Role::kTokens || given == Role::kPixels;
    if (is_answer && !task.is_answered(i))
      task.side_answers.push_back(positions_in(evidence, i, *given));
    if (first[i].type() == DataType::kString && given != Role::kIds && given != Role::kIgnore)
      throw unfit_role(evidence, i, "numbers");
    task.roles[i] = *given;
  }
}

void add_signal(Task& task, size_t index, const Tensor& output) {
  const bool has_rows = std::ranges::any_of(task.rows, [&](const RowSet& set) {
    return std::ranges::any_of(set.columns, [&](const RowSet::Column& column) {
      return column.output == index && column.axis == channel_axis(output);
    });
  });
  if (is_sequence(task.outputs[index], output)) {
    // The whole also covers the elements that only other samples have.
    task.signals.push_back({index});
    for (size_t element = 0; element < std::min(output.dim(0), kMaxChannels); ++element)
      task.signals.push_back({.index = index, .element = element});
  } else if (!task.expects_equality && !has_rows && output.rank() >= 2 &&
             output.dim(channel_axis(output)) <= kMaxChannels) {
    task.signals.push_back({index, channel_axis(output), output.dim(channel_axis(output))});
  } else {
    task.signals.push_back({index});
  }
}

void choose_measures(const Tensors& first, Task& task) {
  for (size_t i = 0; i < first.size(); ++i) {
    const Role role = i < task.roles.size() ? task.roles[i] : Role::kValues;
    const bool is_followed =
        std::ranges::contains(task.recurrence.links, i, &Recurrence::Link::output);
    if (!first[i].defined() || role == Role::kIgnore || is_followed) continue;
    if (role == Role::kIds || (role != Role::kValues && holds_ids(first[i]))) {
      if (role != Role::kDetections) task.ids.push_back(i);
    } else {
      add_signal(task, i, first[i]);
    }
  }
  if (task.signals.empty() && task.ids.empty()) {
    throw input_error("the model has no tensor output to compare; {}",
                      std::ranges::contains(task.roles, Role::kIgnore)
                          ? text("@role ignores all that it has")
                          : text("name inner ones with @outputs"));
  }
  task.ranks_by_ids = task.signals.empty() && std::ranges::all_of(task.ids, [&](size_t id) {
                        return first[id].size() >= kDenseIds;
                      });
}

std::optional<size_t> find_mask_input(const TaskEvidence& evidence) {
  const std::vector<ValueInfo>& inputs = evidence.signature.inputs;
  for (size_t i = 0; i < std::min(inputs.size(), evidence.feed.size()); ++i) {
    if (is_named(inputs[i], {"attention_mask", "input_mask"}) && evidence.feed[i].rank() == 2)
      return i;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Role> given_role(const TaskOptions& options, const ValueInfo& output) {
  const auto found = options.roles.find(output.name);
  return found == options.roles.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Role> TaskEvidence::given_role(size_t output) const {
  return tasks::given_role(hints.options, signature.outputs[output]);
}

bool is_named(const ValueInfo& value, std::initializer_list<std::string_view> words) {
  const std::string name = lower_case(value.name);
  return std::ranges::any_of(words, [&](std::string_view word) { return name.contains(word); });
}

InputError unfit_role(const TaskEvidence& evidence, size_t output, std::string_view needs) {
  const ValueInfo& info = evidence.signature.outputs[output];
  return input_error("@role: '{}' is {}, and the role {} needs {}", info.name, describe(info),
                     to_string(evidence.given_role(output).value_or(Role::kValues)), needs);
}

Task infer_task(const TaskEvidence& evidence) {
  check_role_names(evidence);
  const std::vector<ValueInfo>& outputs = evidence.signature.outputs;
  Task task{.outputs = outputs,
            .roles = std::vector(outputs.size(), Role::kValues),
            .rows = find_rows(evidence),
            .recurrence = evidence.recurrence,
            .class_names = evidence.hints.config.class_names,
            .expects_equality = evidence.expects_equality};
  task.transcribe = evidence.transcribe;
  add_later_outputs(evidence, task);
  const Tensors first = evidence.reference(0);
  // The rows of a stream are frames of one clip, which must not count as separate answers.
  if (!evidence.example(0).read_stream) find_head(evidence, task);
  if (task.detector && task.detector->kind == Detector::kBoxes && task.rows.empty())
    task.rows.push_back(rows_of_boxes(*task.detector, first));
  assign_roles(evidence, first, task);
  choose_measures(first, task);
  if (task.has_positions(Role::kTokens) || task.embedding)
    task.mask_input = find_mask_input(evidence);
  if (evidence.hints.options.pooling && !task.embedding)
    throw input_error("@pooling is for an embedding, and no output is one; name it with @role");

  find_ctc_decoding(evidence.hints.config, task);
  check_labels(task, evidence);
  if (const std::optional<size_t> output = task.classifier.output;
      output && is_surely_classes(evidence, task, *output))
    task.roles[*output] = Role::kClasses;
  return task;
}

}  // namespace onnxtune::tasks
