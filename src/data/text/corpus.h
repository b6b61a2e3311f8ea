#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/label_column.h"
#include "data/model_config.h"
#include "data/readers.h"
#include "data/text/text_table.h"

namespace onnxtune::data {

enum class TextForm : std::uint8_t {
  kSingle,
  kWords,      ///< Cut into words already.
  kJointPair,  ///< Both texts in one row of the batch, as a cross-encoder takes them.
  kSplitPair,  ///< A row for each text, as an embedding model takes them.
};

struct TextSample {
  std::string place;  ///< "line 3".
  std::vector<std::string> texts;
  Truth truth;  ///< Its tags, class set or similarity.
};

/// The samples of a file of text, before they are tokenized.
struct Corpus {
  TextForm form = TextForm::kSingle;
  std::vector<TextSample> samples;  ///< At least one.
  LabelColumn classes;              ///< A row for each sample, or none.
  std::vector<Category> tags;
  std::vector<std::string> warnings;
};

/// Throws InputError, naming the line.
Corpus read_corpus(const TextTable& table, const TextRequest& request, const ModelConfig& config);

}  // namespace onnxtune::data
