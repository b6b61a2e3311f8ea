#pragma once

#include <functional>
#include <vector>

#include "cli/commands.h"

namespace onnxtune::cli {

/// Sets the options of the chosen command, and returns its work; nothing after printing help or the
/// version. Throws InputError for bad usage.
std::function<Result()> parse(std::vector<Command> commands, int argc, const char* const* argv);

}  // namespace onnxtune::cli
