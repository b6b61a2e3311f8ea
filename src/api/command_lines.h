#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "onnxtune/options.h"

// Command lines for a POSIX shell that do the same again. They are made from the options, so it
// does not matter whether flags, a config file or a program gave those.

namespace onnxtune::api {

/// Quoted, if it must be.
std::string shell_word(const std::string& word);

std::string tune_command_line(const TuneOptions& options);

/// Builds `plan`, a file in the run's folder, into `output`.
std::string plan_command_line(const TuneOptions& options, const fs::path& plan,
                              const fs::path& output);

/// Verifies `model` on an engine against the test set in its folder.
std::string verify_command_line(const fs::path& model, const std::string& engine,
                                std::optional<double> atol);

}  // namespace onnxtune::api
