#include "target/problems.h"

#include "graph/rewrite/activations.h"

namespace onnxtune::target {
namespace {

constexpr std::string_view kRetrain = "in the source model, and fine-tune: results change";

bool is_work(const ShapedModel& model, size_t node) {
  return model.multiplies(model.nodes()[node]) > 0 || !model.nodes()[node].bodies.empty();
}

/// By node: whether anything that depends on it multiplies, or it does itself.
std::vector<bool> leads_to_work(const ShapedModel& model) {
  std::vector<bool> leads(model.nodes().size());
  for (size_t node = leads.size(); node-- > 0;) {
    leads[node] = is_work(model, node);
    for (const std::string& output : model.nodes()[node].outputs) {
      for (const size_t reader : model.wiring().readers(output))
        leads[node] = leads[node] || leads[reader];
    }
  }
  return leads;
}

/// The same for anything that it depends on.
std::vector<bool> follows_work(const ShapedModel& model) {
  std::vector<bool> follows(model.nodes().size());
  for (size_t node = 0; node < follows.size(); ++node) {
    follows[node] = is_work(model, node);
    for (const std::string& input : model.nodes()[node].inputs) {
      if (const auto producer = model.wiring().producer(input); producer && follows[*producer])
        follows[node] = true;
    }
  }
  return follows;
}

/// Names the nearest activation that the target has.
std::string activation_remedy(const Target& target) {
  for (const char* op : {"HardSwish", "Gelu", "LeakyRelu", "Relu"}) {
    if (!target.rules_for(op).empty()) return text("use {} {}", op, kRetrain);
  }
  return {};
}

/// What is wrong, and the remedy.
std::pair<std::string, std::string> describe(const graph::Node& node, const Objection& objection) {
  const std::string op = qualified_op(node);
  const std::string own = text("{}: {}", op, objection.reason);
  if (!objection.inner.empty()) return {own, "export the model without that branch or loop"};
  switch (objection.stage) {
    case Stage::kOpset: return {objection.reason, "export the model in such an opset"};
    case Stage::kShape: return {"sizes are not fixed", text("@shape fixes those of the inputs")};
    case Stage::kOperator:
      return {text("{} is not supported", op), "replace it in the source model"};
    case Stage::kAttribute:
    case Stage::kPattern: return {own, text("change it {}", kRetrain)};
    case Stage::kLimit: return {own, "use a smaller input or a narrower layer: results change"};
    case Stage::kType: return {own, "export it with a type that the target takes"};
    case Stage::kFormat:
    case Stage::kIsland: return {objection.reason, ""};
    case Stage::kProbe: break;
  }
  return {own, ""};
}

}  // namespace

std::vector<results::Placement::Problem> problems_of(const ShapedModel& model, const Target& target,
                                                     const Partition& placed) {
  using Problem = results::Placement::Problem;
  if (placed.incompatibilities.empty()) return {};
  const auto members = activation_members(model.model());
  const std::vector<bool> leads = leads_to_work(model);
  const std::vector<bool> follows = follows_work(model);
  std::vector<Problem> problems;
  std::set<std::string> after_work;
  std::set<std::string> before_work;
  for (const Incompatibility& found : placed.incompatibilities) {
    const graph::Node& node = model.nodes()[found.node];
    auto [reason, remedy] = describe(node, found.objection);
    std::string place = node.name + found.objection.inner;
    if (const auto member = members.find(node.name);
        member != members.end() &&
        (found.objection.stage == Stage::kOperator || found.objection.stage == Stage::kPattern)) {
      reason = text("{} is not supported", member->second.first);
      remedy = activation_remedy(target);
      place = member->second.second;
    }
    // Open sizes have their own remedy, wherever they are.
    const bool is_open = found.objection.stage == Stage::kShape;
    if (leads[found.node] || is_open) before_work.insert(reason);
    if (follows[found.node] || is_open) after_work.insert(reason);
    auto problem = std::ranges::find(problems, reason, &Problem::reason);
    if (problem == problems.end()) problem = problems.insert(problem, {reason, remedy});
    if (!std::ranges::contains(problem->places, place)) problem->places.push_back(place);
  }
  for (Problem& problem : problems) {
    if (placed.segments.empty()) continue;
    if (!before_work.contains(problem.reason)) {
      problem.remedy =
          text("no layer follows, so leave it to the host, or end earlier with @cut-at");
    } else if (!after_work.contains(problem.reason)) {
      problem.remedy = "no layer comes before, so leave it to the host, as preprocessing";
    }
  }
  std::ranges::stable_sort(problems, std::greater(),
                           [](const Problem& problem) { return problem.places.size(); });
  return problems;
}

}  // namespace onnxtune::target
