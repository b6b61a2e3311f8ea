#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace onnxtune::cli {

/// The script that makes bash, zsh or fish complete the commands. Throws InputError for any other.
std::string completion_script(const std::string& shell, const std::vector<Command>& commands);

}  // namespace onnxtune::cli
