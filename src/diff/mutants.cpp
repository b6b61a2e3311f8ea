#include "diff/mutants.h"

#include <ranges>

#include "base/hash.h"
#include "base/indices.h"
#include "diff/operator_groups.h"
#include "diff/turns.h"
#include "graph/graph.h"
#include "graph/interface.h"
#include "graph/libonnx.h"
#include "graph/rewrite/passes.h"

namespace onnxtune::diffing {
namespace {

/// Tries at one node, since a random replacement may not exist in the model's opset.
constexpr int kDraws = 3;

/// How far a model gets through the tests of validity.
struct Validity {
  bool conforms = false;
  bool loads = false;
  std::optional<std::vector<Shape>> shapes;
};

Validity validity_of(const graph::Model& model, const std::optional<Tensors>& feed,
                     const Validity& least) {
  Validity validity;
  try {
    check_conformance(model);
    validity.conforms = true;
  } catch (const InputError&) {
    if (least.conforms) return validity;
  }
  try {
    const std::unique_ptr<engine::Session> session = engine::stock_engine()->load(model, 1);
    validity.loads = true;
    if (feed)
      validity.shapes = {std::from_range,
                         std::views::transform(session->run(*feed), &Tensor::shape)};
  } catch (const EngineError&) {
    return validity;
  }
  return validity;
}

struct Place {
  const graph::Graph* graph;
  std::string scope;
  size_t node;
  bool follows_one_node;  ///< An edit before it equals one after its input's producer.
};

class MutantGenerator {
 public:
  MutantGenerator(graph::Model model, const std::optional<Tensors>& feed)
      : model_(std::move(model)),
        flow_(model_.graph),
        namer_(model_.graph),
        feed_(&feed),
        validity_(validity_of(model_, feed, {})),
        infos_(infer_values(model_)) {
    for_each_graph(model_.graph, [&](const graph::Graph& graph, const std::string&) {
      for (const auto& [name, tensor] : graph.constants) constants_.emplace(name, &tensor);
    });
  }

  std::vector<Place> places(const std::vector<std::string>& patterns) const {
    const std::set<std::string> chosen = nodes_at(model_.graph, patterns);
    std::vector<Place> all;
    for_each_graph(model_.graph, [&](const graph::Graph& graph, const std::string& scope) {
      const graph::Wiring wiring(graph);
      for (size_t i = 0; i < graph.nodes.size(); ++i) {
        const graph::Node& node = graph.nodes[i];
        const bool computes = !is_transparent(node) && node.bodies.empty();
        if (flow_.of(node) != graph::Dependence::kSamples || node.outputs.empty()) continue;
        if (patterns.empty() ? !computes : !chosen.contains(scope + node.name)) continue;
        Place& place = all.emplace_back(&graph, scope, i);
        const std::string input = activation_input(site_of(place));
        const auto needs_values = [&](size_t reader) {
          return flow_.of(graph.nodes[reader]) == graph::Dependence::kSamples;
        };
        place.follows_one_node = wiring.producer(input) && !wiring.is_output(input) &&
                                 std::ranges::count_if(wiring.readers(input), needs_values) == 1;
      }
    });
    return all;
  }

  std::optional<Mutant> generate(Mutation kind, const Place& place, Random& random) {
    const graph::Node& node = place.graph->nodes[place.node];
    for (int draw = 0; draw < kDraws; ++draw) {
      std::optional<Patch> patch = make_patch(kind, site_of(place), namer_, random);
      if (!patch) break;
      Mutant mutant{{kind, node.name, place.scope + node.name, node.op, patch->description},
                    model_};
      edit_each_graph(mutant.model.graph, [&](graph::Graph& graph, const std::string& scope) {
        if (scope != place.scope) return;
        graph.nodes.insert_range(
            graph.nodes.erase(graph.nodes.begin() + static_cast<ptrdiff_t>(place.node)),
            patch->nodes);
        graph.constants.merge(patch->constants);
      });
      prune(mutant.model.graph);
      const Validity validity = validity_of(mutant.model, *feed_, validity_);
      if ((validity.conforms || !validity_.conforms) && (validity.loads || !validity_.loads) &&
          (!validity_.shapes || validity.shapes == validity_.shapes))
        return mutant;
    }
    return std::nullopt;
  }

 private:
  Site site_of(const Place& place) const {
    const auto constant = [this, graph = place.graph](const std::string& value) {
      const auto outer = constants_.find(value);
      if (graph->constant(value) || outer == constants_.end()) return graph->constant(value);
      return outer->second;
    };
    const auto info = [this](const std::string& value) {
      return infos_.contains(value) ? infos_.at(value) : ValueInfo{.name = value};
    };
    return {place.graph->nodes[place.node], flow_, constant, info};
  }

  graph::Model model_;
  graph::Flow flow_;
  graph::Namer namer_;
  const std::optional<Tensors>* feed_;
  Validity validity_;
  std::unordered_map<std::string, ValueInfo> infos_;
  std::unordered_map<std::string, const Tensor*> constants_;
};

}  // namespace

std::set<std::string> nodes_at(const graph::Graph& graph,
                               const std::vector<std::string>& patterns) {
  std::set<std::string> chosen;
  for (const std::string& pattern : patterns) {
    std::set<std::string> found = nodes_matching(graph, pattern);
    if (found.empty()) throw input_error("@at '{}' matches no node", pattern);
    chosen.merge(found);
  }
  return chosen;
}

void make_mutants(const graph::Model& tidy, const std::optional<Tensors>& feed,
                  const MutateOptions& options, uint64_t seed, const exec::Deadline& deadline,
                  const std::function<void(const Mutant&)>& take) {
  graph::Model model = tidy;
  lift_constants(model.graph);
  MutantGenerator generator(std::move(model), feed);
  const std::vector<Place> places = generator.places(options.at);

  Random random(hash_bytes("mutants", seed));
  std::vector<KindQueue> queues;
  for (const Mutation kind : chosen_kinds(options)) {
    std::vector<size_t>& queue = queues.emplace_back(kind, indices(places.size())).places;
    shuffle(queue, random.next());
    if (options.at.empty() && (kind == Mutation::kTransposeBefore || kind == Mutation::kStepBefore))
      std::erase_if(queue, [&](size_t place) { return places[place].follows_one_node; });
  }
  take_turns(std::move(queues), options.count, random, deadline, [&](Mutation kind, size_t place) {
    const std::optional<Mutant> mutant = generator.generate(kind, places[place], random);
    if (mutant) take(*mutant);
    return mutant.has_value();
  });
}

}  // namespace onnxtune::diffing
