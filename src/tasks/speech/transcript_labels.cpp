// Whether the transcripts are those of what the model hears.

#include "tasks/heads.h"
#include "tasks/label_check.h"
#include "tasks/speech/transcript.h"

namespace onnxtune::tasks {

LabelProblem check_transcripts(const Task& task, const TaskEvidence& evidence) {
  constexpr size_t kTellingCharacters = 200;
  // Unrelated sentences of one language have about a quarter of their characters in common.
  constexpr double kUnrelatedErrors = 0.7;
  size_t clips = 0;
  size_t characters = 0;
  size_t errors = 0;
  for (size_t i = 0; i < evidence.samples; ++i) {
    const data::Truth truth = evidence.example(i).truth;
    if (!truth.contains(data::kTranscriptField) || ++clips > kFormSamples) continue;
    const std::string said = normalize_transcript(strings_of(truth.at(data::kTranscriptField))[0]);
    const std::string heard = normalize_transcript(task.transcribe(evidence.reference(i)));
    const std::vector<std::string_view> units = transcript_characters(said);
    characters += units.size();
    errors += edit_distance(units, transcript_characters(heard));
  }
  if (2 * clips <= evidence.samples)
    return {text("only {} of the {} have a transcript", clips, counted(evidence.samples, "clip"))};
  const double rate = static_cast<double>(errors) / static_cast<double>(characters);
  if (characters < kTellingCharacters || rate < kUnrelatedErrors) return {};
  return near_chance(text("the model gets {:.0f}% of the transcripts' characters wrong; check its "
                          "language and its preprocessor_config.json",
                          100 * rate),
                     evidence.labels);
}

}  // namespace onnxtune::tasks
