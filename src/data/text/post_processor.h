#pragma once

#include <optional>
#include <vector>

#include "data/text/components.h"

namespace onnxtune::data {

/// Special tokens, or the place of a text.
struct TemplatePart {
  TokenIds special;
  std::optional<size_t> text;  ///< 0, or 1 for the second of a pair.
  int64_t type_id = 0;
};
using TokenTemplate = std::vector<TemplatePart>;

/// Every post-processor comes down to these two, as far as ids go.
struct TokenTemplates {
  TokenTemplate single;
  TokenTemplate pair;
};

TokenTemplates make_templates(const TokenizerJson& post_processor);

}  // namespace onnxtune::data
