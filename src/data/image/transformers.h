#pragma once

#include "base/json.h"
#include "data/image/recipe.h"

namespace onnxtune::data {

/// The class that a preprocessor_config.json names; empty if it names none.
std::string processor_name(const Json& config);

/// What transformers 4.57 does with a preprocessor_config.json. If that names no class, `model`,
/// the config.json beside it or null, may. Throws InputError for a class, key or value that is not
/// understood.
ImageRecipe processor_recipe(const Json& config, const Json& model);

}  // namespace onnxtune::data
