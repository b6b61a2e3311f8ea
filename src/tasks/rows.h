#pragma once

#include "tasks/task.h"

namespace onnxtune::tasks {

/// So many of a sample's things changed.
struct Share {
  double changed = 0;
  double total = 0;
};

/// Both sides' outputs, where those of a RowSet hold only the rows that both have, in one order.
struct MatchedRows {
  Tensors reference;
  Tensors outputs;
  std::vector<Share> lost;  ///< For each RowSet: the rows of either side that have no match.
};

/// Two rows match if their ids are equal, and their values are far closer than any two rows'.
MatchedRows match_rows(std::span<const RowSet> sets, Tensors reference, Tensors outputs);

}  // namespace onnxtune::tasks
