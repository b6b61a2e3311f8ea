#include "diff/output_bridge.h"

#include <numeric>
#include <ranges>
#include <set>

#include "base/indices.h"
#include "diff/layout.h"
#include "diff/operator_groups.h"
#include "graph/wiring.h"
#include "tasks/difference.h"
#include "tasks/score.h"

namespace onnxtune::diffing {
namespace {

struct Outputs {
  const DiffModel& model;
  Tensors tensors;
  std::vector<std::string> names;
  std::vector<std::optional<Quantization>> scales;

  Outputs(const DiffModel& compared, Tensors results)
      : model(compared), tensors(std::move(results)) {
    for (const ValueInfo& output : model.signature.value_or(Signature()).outputs) {
      names.push_back(output.name);
      scales.push_back(output.quantization);
    }
  }
  std::string title(size_t index) const { return text("'{}' of {}", names[index], model.name); }
};

/// In 8 bits, most of a thousand probabilities are zero, and the rest fall well short of 1.
bool gives_probabilities(const Outputs& side, size_t index) {
  const Tensor& tensor = side.tensors[index];
  if (!side.scales[index] || classes_in(tensor) < 2) return holds_probabilities(tensor);
  const std::vector<long double> values = numbers_of(tensor);
  const size_t rows = tensor.size() / classes_in(tensor);
  const long double total = std::accumulate(values.begin(), values.end(), 0.0L) / rows;
  return lies_in_unit_range(tensor) && total > 0.25 && total < 1.25;
}

/// A swap of the last two of three axes may as well be a fault, so it is not undone.
Tensor laid_out_like(const Tensor& tensor, const Tensor& other) {
  const auto how = find_relayout(tensor.shape(), fixed_dims(other.shape()));
  return tensor.rank() == 3 && how != Relayout::kUnitAxes ? tensor : fit_to(tensor, other.shape());
}

bool could_pair(const Tensor& first, const Tensor& second) {
  return can_fit(first.shape(), second.shape()) || has_extra_class(first, second) ||
         has_extra_class(second, first);
}

/// Each output of the first with the one output of the second that suits it, if it has one.
std::vector<OutputPair> unique_pairs(size_t firsts, size_t seconds,
                                     const std::function<bool(size_t, size_t)>& suits) {
  std::vector<OutputPair> pairs;
  for (size_t i = 0; i < firsts; ++i) {
    std::vector<size_t> suited = indices(seconds);
    std::erase_if(suited, [&](size_t j) { return !suits(i, j); });
    if (suited.size() == 1 && !std::ranges::contains(pairs, suited[0], &OutputPair::second))
      pairs.push_back({i, suited[0]});
  }
  return pairs;
}

std::vector<OutputPair> pair_outputs(const Outputs& first, const Outputs& second,
                                     std::vector<std::string>& notes) {
  const size_t firsts = first.names.size();
  const size_t seconds = second.names.size();
  const size_t fewest = std::min(firsts, seconds);
  std::vector<OutputPair> in_order = unique_pairs(firsts, seconds, std::equal_to());
  if (&first.model == &second.model || !first.model.options.interface.outputs.empty() ||
      !second.model.options.interface.outputs.empty() || firsts + seconds == 2)
    return in_order;
  const auto fits = [&](size_t i, size_t j) {
    return could_pair(first.tensors[i], second.tensors[j]);
  };
  std::vector<OutputPair> pairs = unique_pairs(
      firsts, seconds, [&](size_t i, size_t j) { return first.names[i] == second.names[j]; });
  if (pairs.size() == fewest) return pairs;
  pairs = unique_pairs(firsts, seconds, fits);
  const bool by_shape = pairs.size() == fewest;
  notes.emplace_back(by_shape ? "outputs are paired by shape"
                              : "outputs are paired by position; outputs= gives another order");
  return by_shape ? pairs : in_order;
}

/// The operators after the last weighted layer that turn logits into other scores.
std::multiset<std::string_view> final_activations(const Outputs& side, size_t index) {
  if (!side.model.model) return {};
  const graph::Graph& graph = side.model.model->graph;
  const graph::Wiring wiring(graph);
  std::multiset<std::string_view> found;
  std::unordered_set<size_t> seen;
  for (std::vector open{side.names[index]}; !open.empty();) {
    const auto producer = wiring.producer(open.back());
    open.pop_back();
    if (!producer || !seen.insert(*producer).second) continue;
    const graph::Node& node = graph.nodes[*producer];
    const std::string_view op = base_operator(node);
    if (op == "Softmax" || op == "LogSoftmax" || op == "Sigmoid") found.insert(op);
    if (!is_weighted(node)) open.append_range(node.inputs);
  }
  return found;
}

bool is_squashed(const Outputs& side, size_t index) {
  const auto found = final_activations(side, index);
  return found.contains("Softmax") || found.contains("LogSoftmax");
}

/// Whether `side` gives the logits of `other`, which is as it will be compared. Scores that are
/// merely wrong must not be mistaken for logits, so the softmax has to bring the two closer.
bool needs_softmax(const Outputs& side, size_t index, ClassView view, const Tensor& other,
                   const ClassView& other_view, std::optional<ScoreKind> other_kind,
                   Bridging bridging) {
  const Tensor& output = side.tensors[index];
  const std::optional<ScoreKind> kind = side.model.options.scores;
  if (kind == ScoreKind::kProbabilities || other_kind == ScoreKind::kLogits) return false;
  if (classes_in(output) < 2 || (!other_kind && !other_view.holds_probabilities)) return false;
  if (kind || other_kind) return kind || !view.holds_probabilities;
  if (bridging == Bridging::kAskedOnly) return false;
  const auto [least, most] = std::ranges::minmax(numbers_of(output));
  if ((least >= 0 && most <= 1) || is_squashed(side, index)) return false;
  const auto error = [&] {
    return tasks::difference_of(other, laid_out_like(viewed(output, view), other)).ratio();
  };
  const double before = error();
  view.softmax = true;
  return error() < before;
}

void choose_views(OutputPair& pair, const Outputs& first, const Outputs& second, Bridging bridging,
                  std::vector<std::string>& notes) {
  const auto find_background = [&](const Outputs& side, size_t index, const Tensor& other) {
    if (!has_extra_class(side.tensors[index], other)) return Background::kNone;
    const Background where = side.model.options.background.value_or(
        bridging == Bridging::kAssumed ? Background::kFirst : Background::kNone);
    if (where != Background::kNone) {
      notes.push_back(text("{} has one class more, so its {} is dropped as the background",
                           side.title(index), to_string(where)));
    }
    return where;
  };
  const Tensor& a = first.tensors[pair.first];
  const Tensor& b = second.tensors[pair.second];
  pair.first_view.dropped = find_background(first, pair.first, b);
  pair.second_view.dropped = find_background(second, pair.second, a);
  pair.first_view.holds_probabilities = gives_probabilities(first, pair.first);
  pair.second_view.holds_probabilities = gives_probabilities(second, pair.second);
  pair.first_view.softmax =
      needs_softmax(first, pair.first, pair.first_view, viewed(b, pair.second_view),
                    pair.second_view, second.model.options.scores, bridging);
  pair.second_view.softmax =
      !pair.first_view.softmax &&
      needs_softmax(second, pair.second, pair.second_view, viewed(a, pair.first_view),
                    pair.first_view, first.model.options.scores, bridging);
  if (pair.first_view.softmax || pair.second_view.softmax) {
    notes.push_back(
        text("{} holds logits and the other probabilities, so it is compared after a softmax",
             pair.first_view.softmax ? first.title(pair.first) : second.title(pair.second)));
  }
  if (a.shape() != b.shape() && laid_out_like(b, a).shape() == a.shape()) {
    notes.push_back(text("{} is rearranged from {} to {}", second.title(pair.second),
                         base::to_string(b.shape()), base::to_string(a.shape())));
  }
  if (is_floating(a.type()) != is_floating(b.type())) {
    notes.push_back(text("{} is {} and the other {}; they are compared with no scale",
                         second.title(pair.second), to_string(b.type()), to_string(a.type())));
  }
}

/// Turns a side's codes into floats, unless the other side has bare integers.
std::optional<Quantization> apply_scale(Outputs& side, size_t index, const Outputs& other,
                                        size_t other_index) {
  if (!other.scales[other_index] && !is_floating(other.tensors[other_index].type()))
    return std::nullopt;
  side.tensors[index] = dequantized(side.tensors[index], side.scales[index]);
  return side.scales[index];
}

bool takes_same_shapes(const DiffModel& first, const DiffModel& second) {
  const auto sizes = [](const DiffModel& model) {
    std::vector<int64_t> all;
    for (const ValueInfo& input : model.signature.value_or(Signature()).inputs)
      all.append_range(std::views::drop(input.sizes(), 1));
    return all;
  };
  return sizes(first) == sizes(second);
}

/// Why the second output cannot stand in for the first, although top-1 might agree; empty if it
/// can.
std::string mismatch_in(const OutputPair& pair, const Outputs& first, const Outputs& second) {
  const Tensor a = viewed(first.tensors[pair.first], pair.first_view);
  const Tensor b = viewed(second.tensors[pair.second], pair.second_view);
  const std::string& name = second.names[pair.second];
  const auto advice = [](const Outputs& side, std::string_view setting) {
    return text("if that is meant, give @for {}:{}", side.model.name, setting);
  };
  if (has_extra_class(a, b) || has_extra_class(b, a)) {
    const bool lacks = has_extra_class(a, b);
    return text("has one class {} in '{}'; {}", lacks ? "fewer" : "more", name,
                advice(lacks ? first : second, "background=first"));
  }
  if (pair.first_view.holds_probabilities && !lies_in_unit_range(b))
    return text("gives no probabilities in '{}', as if it lacked a Softmax; {}", name,
                advice(second, "scores=logits"));
  if (pair.second_view.holds_probabilities && !lies_in_unit_range(a))
    return text("gives probabilities in '{}', and the reference does not; {}", name,
                advice(first, "scores=logits"));
  // A lost Softmax or Sigmoid keeps top-1. The values must differ too, since a graph may compute
  // one with other operators.
  if (!pair.first_view.softmax && !pair.second_view.softmax && is_floating(a.type()) &&
      a.shape() == b.shape()) {
    const double noise = tasks::difference_of(a, b).ratio();
    const bool both_graphs = first.model.model && second.model.model;
    if (both_graphs ? noise > 0.01 && final_activations(first, pair.first) !=
                                          final_activations(second, pair.second)
                    : noise > 0.25 && lies_in_unit_range(a) != lies_in_unit_range(b)) {
      return text(
          "ends '{}' in another Softmax, LogSoftmax or Sigmoid than the reference, or in "
          "none; if that is meant, cut those off with @for MODEL:cut-at=OPTYPE",
          name);
    }
  }
  // A model from another framework would also take its inputs in the other layout.
  const auto how = find_relayout(b.shape(), fixed_dims(a.shape()));
  if ((how == Relayout::kChannelsFirst || how == Relayout::kChannelsLast) && b.rank() != 3 &&
      first.model.kind == second.model.kind && takes_same_shapes(first.model, second.model) &&
      second.model.options.interface.outputs.empty())
    return text("gives '{}' as {}, not {}; {}", name, base::to_string(b.shape()),
                base::to_string(a.shape()), advice(second, "outputs=" + join(second.names, ",")));
  return {};
}

}  // namespace

OutputBridge::OutputBridge(const DiffModel& first, const Tensors& first_outputs,
                           const DiffModel& second, const Tensors& second_outputs,
                           Bridging bridging, const TaskOptions& task)
    : same_model_(first.hash == second.hash || second.is_mutant) {
  Outputs a(first, first_outputs);
  Outputs b(same_model_ ? first : second, second_outputs);
  pairs_ = pair_outputs(a, b, notes_);
  const auto is_ignored = [&](const std::string& name) {
    return task.roles.contains(name) && task.roles.at(name) == Role::kIgnore;
  };
  for (size_t i = 0; i < a.names.size() && second.options.interface.outputs.empty(); ++i) {
    if (!std::ranges::contains(pairs_, i, &OutputPair::first) && !is_ignored(a.names[i]))
      mismatches_.push_back(text("lacks the output '{}'", a.names[i]));
  }
  std::erase_if(pairs_, [&](const OutputPair& pair) {
    return !a.tensors[pair.first].defined() || !b.tensors[pair.second].defined() ||
           is_ignored(a.names[pair.first]);
  });
  for (OutputPair& pair : pairs_) {
    pair.first_scale = apply_scale(a, pair.first, b, pair.second);
    pair.second_scale = apply_scale(b, pair.second, a, pair.first);
  }
  const auto note_unpaired = [&](const Outputs& side, size_t OutputPair::* place) {
    for (size_t i = 0; i < side.names.size(); ++i) {
      if (std::ranges::contains(pairs_, i, place) || is_ignored(side.names[i])) continue;
      notes_.push_back(text("{} is not compared: it {}", side.title(i),
                            side.tensors[i].defined() ? "has no counterpart" : "is no tensor"));
    }
  };
  note_unpaired(a, &OutputPair::first);
  if (same_model_) return;
  note_unpaired(b, &OutputPair::second);
  for (OutputPair& pair : pairs_) {
    constexpr const char* kScaledNote = " is read by its scale and zero point";
    if (pair.first_scale) notes_.push_back(a.title(pair.first) + kScaledNote);
    if (pair.second_scale) notes_.push_back(b.title(pair.second) + kScaledNote);
    choose_views(pair, a, b, bridging, notes_);
    if (std::string mismatch = mismatch_in(pair, a, b); !mismatch.empty())
      mismatches_.push_back(std::move(mismatch));
  }
}

std::pair<Tensors, Tensors> OutputBridge::operator()(const Tensors& first,
                                                     const Tensors& second) const {
  std::pair<Tensors, Tensors> bridged;
  for (const OutputPair& pair : pairs_) {
    const Tensor& a = bridged.first.emplace_back(
        viewed(dequantized(first[pair.first], pair.first_scale), pair.first_view));
    const Tensor b = viewed(dequantized(second[pair.second], pair.second_scale), pair.second_view);
    bridged.second.push_back(same_model_ ? b : laid_out_like(b, a));
  }
  return bridged;
}

}  // namespace onnxtune::diffing
