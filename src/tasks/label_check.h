#pragma once

#include "exec/warnings.h"
#include "tasks/infer.h"

namespace onnxtune::tasks {

/// Makes the task labelled, or says why the labels cannot be those of this model. Throws InputError
/// if the model is at chance on them, and the evidence says to refuse that.
void check_labels(Task& task, const TaskEvidence& evidence);

/// If there are labels that the task does not use.
void warn_of_labels(const Task& task, exec::Warnings& warnings);

// For each kind of label. They set the parts of the task that tie labels to classes.
LabelProblem check_classes(Task& task, const TaskEvidence& evidence);
LabelProblem check_boxes(Task& task, const TaskEvidence& evidence);
LabelProblem check_transcripts(const Task& task, const TaskEvidence& evidence);

/// Refuses the model, or gives the problem to report.
LabelProblem near_chance(const std::string& problem, const LabelSet& labels);

/// The end of that problem, where nothing else explains it.
std::string blame_preprocessing();

}  // namespace onnxtune::tasks
