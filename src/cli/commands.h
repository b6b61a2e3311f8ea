#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/console.h"
#include "options/table.h"

namespace onnxtune::cli {

struct Command {
  std::string name;
  std::string description;
  std::string example;
  options::OptionTable options;
  std::function<Result()>
      run;  ///< Once the options are set. It owns the fields that they refer to.
  bool needs_arguments = true;
};

/// An option's short flag, if it has one, and its long one. None for a mere argument.
options::Words flags_of(const options::Option& option);

/// Both arguments must outlive the commands.
std::vector<Command> all_commands(options::Invocation& invocation, Console& console);

}  // namespace onnxtune::cli
