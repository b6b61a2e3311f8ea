#pragma once

#include <functional>

#include "base/random.h"
#include "exec/deadline.h"
#include "onnxtune/options.h"

namespace onnxtune::diffing {

/// The places that are still to be tried for one kind of fault, the next one last.
struct KindQueue {
  Mutation kind = Mutation::kActivation;
  std::vector<size_t> places;
};

/// The kinds that the options' level has, less those not asked for. Throws InputError if they ask
/// for one that it lacks.
std::vector<Mutation> chosen_kinds(const MutateOptions& options);

/// The kinds take turns, in a random order, until `count` mutants are made or no place is left.
/// `make` says whether it made one; if not, the same kind goes on to its next place.
void take_turns(std::vector<KindQueue> queues, size_t count, Random& random,
                const exec::Deadline& deadline,
                const std::function<bool(Mutation, size_t place)>& make);

}  // namespace onnxtune::diffing
