#pragma once

#include <string>
#include <vector>

namespace onnxtune::cli {

struct FlagFacts {
  std::vector<std::string> names;  ///< With their dashes.
  std::string kind;                ///< Of its value, as --help shows it; empty for a switch.
  std::string help;
};

struct CommandFacts {
  std::string name;
  std::string description;
  std::vector<FlagFacts> flags;
};

/// The script that makes bash, zsh or fish complete the commands. Throws InputError for any other.
std::string completion_script(const std::string& shell, const std::vector<CommandFacts>& commands);

}  // namespace onnxtune::cli
