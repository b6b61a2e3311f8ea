#include "diff/turns.h"

#include <algorithm>

#include "base/error.h"
#include "base/indices.h"
#include "base/text.h"

namespace onnxtune::diffing {
namespace {

std::vector<Mutation> kinds_of_level(MutationLevel level) {
  using enum Mutation;
  if (level == MutationLevel::kKernel)
    return {kArithmetic, kComparison, kThreshold, kNarrow, kLoopBound};
  return {kActivation, kArithmetic, kComparison, kPooling,   kTransposeBefore, kTransposeAfter,
          kStepBefore, kStepAfter,  kAttribute,  kThreshold, kNarrow,          kWeights};
}

}  // namespace

std::vector<Mutation> chosen_kinds(const MutateOptions& options) {
  std::vector<Mutation> kinds = kinds_of_level(options.level);
  for (const Mutation asked : options.kinds) {
    if (std::ranges::contains(kinds, asked)) continue;
    std::vector<std::string> names;
    for (const Mutation kind : kinds) names.emplace_back(to_string(kind));
    throw input_error("@level {} has no faults of the kind {}; its @kinds are {}",
                      to_string(options.level), to_string(asked), join(names));
  }
  if (!options.kinds.empty())
    std::erase_if(kinds,
                  [&](Mutation kind) { return !std::ranges::contains(options.kinds, kind); });
  return kinds;
}

void take_turns(std::vector<KindQueue> queues, size_t count, Random& random,
                const exec::Deadline& deadline,
                const std::function<bool(Mutation, size_t place)>& make) {
  std::vector<size_t> turns = indices(queues.size());
  shuffle(turns, random.next());
  size_t made = 0;
  for (size_t before = SIZE_MAX; made != before;) {
    before = made;
    for (const size_t turn : turns) {
      auto& [kind, places] = queues[turn];
      for (bool found = false; !found && !places.empty() && made < count; places.pop_back()) {
        deadline.throw_if_stopped();
        found = make(kind, places.back());
        if (found) ++made;
      }
    }
  }
}

}  // namespace onnxtune::diffing
