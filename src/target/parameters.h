#pragma once

#include "target/shaped_model.h"
#include "target/target.h"

// A node's attributes and constant inputs, held against the values that a rule allows.

namespace onnxtune::target {

/// Of an attribute or a constant input, with the specification's default; null if it has none.
Json parameter_of(const graph::Node& node, const ShapedModel& model, const std::string& name);

bool allows(const Allowed& allowed, const Json& value);
/// Whether a word is allowed that stands for the value: "depthwise", "same" or "valid".
bool allows_by_name(const Allowed& allowed, const std::string& name, const Json& value,
                    const graph::Node& node, const ShapedModel& model);

/// These two are for messages.
std::string value_text(const std::string& name, const Json& value);
std::vector<std::string> choices_of(const std::string& name, const Allowed& allowed);

}  // namespace onnxtune::target
