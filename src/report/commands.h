#pragma once

#include "base/files.h"
#include "onnxtune/options.h"

// Command lines for a POSIX shell, made from options, so that they hold whatever gave the options.

namespace onnxtune {

std::string tune_command_line(const TuneOptions& options);

/// Builds `plan`, a file in the run's folder, into `output`.
std::string plan_command_line(const TuneOptions& options, const fs::path& plan,
                              const fs::path& output);

/// Verifies `model` on an engine against the test set in its folder.
std::string verify_command_line(const fs::path& model, const std::string& engine,
                                std::optional<double> atol);

}  // namespace onnxtune
