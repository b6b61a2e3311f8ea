#pragma once

#include "diff/links.h"

namespace onnxtune::diffing {

/// Some layers of one of two linked models, as a model whose inputs are the links before them.
/// Its inputs and outputs have no gains.
struct Part {
  graph::Model model;
  std::vector<size_t> own_inputs;  ///< Its first inputs are these of the whole model,
  std::vector<StepPair> fed;       ///< and the rest stand for these links.
  bool of_second = false;

  /// The first model's values go in, whichever model the part is of.
  Tensors feed(const Trace& first, const Trace& second) const;
};

struct PartRequest {
  bool of_second = false;
  /// The readers of the links before this one get an input in their place. Each such link can
  /// still be an output, computed from its own sources.
  size_t cut_before = 0;
  std::vector<size_t> outputs;  ///< Links.
  bool fixed_shapes = true;     ///< Those of the models' sample; otherwise only ranks.
};

Part cut_out(const LinkedModels& models, const PartRequest& request);

/// `value` in the layout and the type of `other`.
Tensor in_form_of(const Tensor& value, const Tensor& other);

}  // namespace onnxtune::diffing
