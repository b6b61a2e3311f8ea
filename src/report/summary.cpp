#include "report/summary.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "onnxtune/format.h"
#include "report/advice.h"
#include "report/budget_text.h"
#include "report/comparison.h"
#include "report/placement_text.h"
#include "report/task_words.h"

namespace onnxtune::reporting {
namespace {

/// A format that this release does not know counts for none.
bool any_format(const results::Build& model, std::initializer_list<Arithmetic> kinds) {
  return std::ranges::any_of(quantized_formats(), [&](Format format) {
    return model.formats.contains(to_string(format)) &&
           std::ranges::contains(kinds, info_of(format).arithmetic);
  });
}

std::string scoring_notes(const results::Scoring& scoring) {
  std::string lines = roles_sentence(scoring);
  if (!lines.empty()) lines += "\n";
  if (!scoring.unjudged.empty())
    lines += text("Not judged, as no tensor: {}.\n", one_line(join_some(scoring.unjudged)));
  return lines;
}

std::string method_notes(const results::Fidelity& fidelity, std::string_view split,
                         const results::Machine& machine,
                         const std::optional<results::Latency>& latency) {
  const size_t copies = fidelity.near_copies;
  return text(
      "Measured on {}{}; each end of an interval holds with {:g}% confidence.\n{}\n",
      counted(fidelity.samples, text("{} sample", split)),
      copies > 0 ? text(" and {} near-cop{}", copies, copies == 1 ? "y" : "ies") : "",
      fidelity.confidence * 100,
      latency && latency->modelled
          ? text("Run on {}. The device was not timed: costs count each operation and conversion "
                 "by its width.",
                 machine.engine)
          : text("Timed on {}, with {}.", machine.engine, counted(machine.threads, "thread")));
}

/// `needing` are the names of the models that have operators of ONNX Runtime's own.
std::string runtime_note(const std::vector<std::string>& needing, bool packed) {
  std::string lines = packed ? "Block formats stay packed in memory.\n" : "";
  if (needing.empty()) return lines;
  return lines + text("{} {} operators that only ONNX Runtime has; use 1.23 or later.\n",
                      join(needing), needing.size() == 1 ? "has" : "have");
}

bool has_blocks(const results::Build& model) {
  return any_format(model, {Arithmetic::kBlockInteger, Arithmetic::kBlockFloat});
}

std::string verdict_notes(const TuneResult& run) {
  std::string lines;
  std::set<results::Verdict> verdicts;
  std::vector<std::string> needing;
  bool packed = false;
  bool weight_only = false;
  for (const auto& [name, pick] : shipped_picks(run)) {
    verdicts.insert(pick.verdict);
    if (pick.needs_onnxruntime == true) needing.push_back(name);
    packed = packed || has_blocks(pick);
    if (pick.point == 0U && name == to_string(Pick::kBest)) {
      lines += "The float model is within the limits, so best computes in float.\n";
    } else if (pick.point == 0U) {
      lines += text(
          "{} faster than float here, so {} computes in float.\n",
          run.stopped ? "No plan so far is within budget and" : "Nothing within budget is", name);
    } else if (!any_format(pick, {Arithmetic::kStaticInteger, Arithmetic::kDynamicInteger,
                                  Arithmetic::kBlockInteger, Arithmetic::kBlockFloat})) {
      weight_only = true;
    }
  }
  lines += runtime_note(needing, packed);
  if (run.vnni_gain) {
    lines += text(
        "This CPU has VNNI: @target x86-vnni should save fastest another {:.0f}% of the float "
        "time, but is only right on such CPUs.\n",
        100 * *run.vnni_gain);
  }
  if (verdicts.contains(results::Verdict::kMeasured))
    lines += "measured: its accuracy had no limit, so judge that by the figures above.\n";
  if (weight_only)
    lines += "Weight-only formats shrink the file; memory use and arithmetic stay float.\n";
  if (verdicts.contains(results::Verdict::kEstimated)) {
    lines += text(
        "estimated: the estimate is within budget, but that is not proven; @confidence asks for "
        "proof.\n");
  }
  if (verdicts.contains(results::Verdict::kInsufficient)) {
    const std::optional<size_t> needed = run.budget.held_out_needed;
    lines += "insufficient: the estimate is within budget, but ";
    lines += needed ? text("proof takes at least {} held-out samples.\n", *needed)
                    : "no number of samples proves a budget of no loss.\n";
  }
  return lines;
}

std::string target_notes(const results::Target& target,
                         const std::optional<results::Latency>& latency) {
  std::string lines = target.tested == false ? untested_text(target) + "\n" : "";
  if (target.tested == false && latency && !latency->modelled)
    lines +=
        text("Times hold only for the CPU named below; @engine exec:COMMAND times a device.\n");
  if (!target.split.empty())
    lines +=
        text("The parts to run in turn are in the folder {}\n", one_line(target.split.string()));
  return lines;
}

/// What the engine did counts for more than what the target's rules say.
std::string device_note(const results::Target& target, const results::QuantizedModel& model) {
  if (model.assignment) return assignment_text(*model.assignment) + "\n";
  return model.device ? share_text(target, *model.device) + "\n" : "";
}

std::string accuracy_notes(const QuantizeResult& result) {
  const QuantizeResult::Output& output = result.output;
  if (result.data && result.data->random)
    return "Calibrated on random data: fit for timing, but not for judging accuracy or for use.\n";
  if (!output.fidelity) {
    return text(
        "The result {}, but its accuracy is unknown; @data measures it, and rounds better.\n",
        output.made_up_sqnr_db ? text("keeps {:.0f} dB on made-up samples", *output.made_up_sqnr_db)
                               : "loads");
  }
  const bool held_out = output.measured_on == results::Split::kHeldOut;
  std::string lines = result.scoring ? scoring_notes(*result.scoring) : "";
  lines += method_notes(*output.fidelity, held_out ? "held-out" : "calibration", result.machine,
                        output.latency);
  if (output.verdict) {
    lines += output.verdict == results::Verdict::kCertified
                 ? "It is certified to keep the budget.\n"
                 : "Its estimate is within budget, but that is not proven.\n";
  }
  if (any_format(output, {Arithmetic::kHalf}) && !result.machine.true_halves) {
    lines += text(
        "This engine computes halves in float32; @engine reference measures true half "
        "arithmetic.\n");
  }
  return lines;
}

}  // namespace

std::string pick_notes(const TuneResult& run) {
  const std::vector<ShippedPick> picks = shipped_picks(run);
  std::string lines = verdict_notes(run);
  const std::string first = device_note(run.target, picks.front().model);
  const bool is_shared = std::ranges::all_of(
      picks, [&](const ShippedPick& pick) { return device_note(run.target, pick.model) == first; });
  if (is_shared) lines += first;
  for (const auto& [name, pick] : picks) {
    if (const std::string note = device_note(run.target, pick); !note.empty() && !is_shared)
      lines += text("{}: {}", name, note);
  }
  if (const auto& device = picks.front().model.device) lines += rewrites_text(*device);
  lines += target_notes(run.target, picks.front().model.latency) + scoring_notes(run.scoring);
  const std::optional<results::Fidelity>& fidelity = picks.front().model.fidelity;
  return fidelity
             ? lines + method_notes(*fidelity, "held-out", run.machine, picks.front().model.latency)
             : lines;
}

std::string stop_note(const TuneResult& run) {
  if (!run.stopped) return {};
  return text(
      "Stopped early by {}, so this is the best so far and not the best there is; give it more "
      "time, and it carries on.\n",
      run.stopped == results::Stop::kTimeLimit ? "the time limit" : "an interrupt");
}

std::string run_summary(const TuneResult& run, const fs::path& folder) {
  std::vector<std::string> files;
  for (const auto& [name, pick] : shipped_picks(run)) files.push_back(pick_file_name(pick));
  if (files.empty()) return {};
  return text(
      "{}: {}\n\n{}\n\n{}\n{}{}Calibrated on {}, and tried {} on up to {} others, in {:.0f} s.\n"
      "Wrote {} and report.html to {}\n",
      one_line(model_name(run.model)), budget_text(run.budget), advice_text(run),
      format_table(comparison_rows(run)), stop_note(run), pick_notes(run),
      counted(run.data.samples.calibration, "sample"), counted(run.points.size() - 1, "plan"),
      run.data.samples.search, run.seconds, join(files), one_line(folder.string()));
}

std::string quantize_summary(const QuantizeResult& result) {
  const std::optional<results::Placement>& device = result.output.device;
  const fs::path& folder = result.output.folder;
  const std::vector<std::string> needing(result.output.needs_onnxruntime == true ? 1 : 0,
                                         "The result");
  return text("{}\n\n{}{}\n{}{}{}Wrote {}\n", one_line(model_name(result.model)),
              format_table(comparison_rows(result)), device ? placement_text(*device) : "",
              device_note(result.target, result.output) + (device ? rewrites_text(*device) : ""),
              target_notes(result.target, result.output.latency),
              runtime_note(needing, has_blocks(result.output)) + accuracy_notes(result),
              one_line((folder.empty() ? result.output.path : folder / "").string()));
}

}  // namespace onnxtune::reporting
