#pragma once

#include "data/dataset.h"
#include "pipeline/float_model.h"

namespace onnxtune {

/// The normalised model, if it gives the user's results on a few samples, or without data on
/// made-up ones. If not, the model as it is, with a warning.
Model checked_normal_form(const FloatModel& source, const Dataset* data, const Engine& engine,
                          Warnings& warnings);

}  // namespace onnxtune
