#pragma once

#include <span>

#include "data/text/corpus.h"

// Each function reads one kind of label into a corpus that has a sample for each record of the
// table. A sample without a label gets none. They throw InputError, naming the line.

namespace onnxtune::data {

/// Names become numbers if the config has names; otherwise they are left to ClassIndex.
void read_classes(const TextTable& table, size_t column, const ModelConfig& config, Corpus& corpus);

/// From a column of lists, or from a column of 0 and 1 for each class. If each has one class, and
/// the model is not multi-label, those become plain classes.
void read_class_sets(const TextTable& table, std::span<const size_t> columns,
                     const ModelConfig& config, Corpus& corpus);

/// Entities in IOB1, BIOES or BILOU become IOB2. Tags without such a prefix stay as they are.
void read_tags(const TextTable& table, size_t column, const ModelConfig& config, Corpus& corpus);

void read_similarities(const TextTable& table, size_t column, Corpus& corpus);

}  // namespace onnxtune::data
