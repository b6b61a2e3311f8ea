#include "options/shared_rows.h"

#include <functional>
#include <utility>

#include "onnxtune/metric.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::options {
namespace {

using enum Replay;

OptionField limit_field(Unit unit, std::function<std::optional<double>()> get,
                        std::function<void(double)> set) {
  const bool is_share = unit == Unit::kShare;
  return {.kind = is_share ? ValueKind::kPercentage : ValueKind::kNumber,
          .set =
              [is_share, set = std::move(set)](const std::string& word) {
                set(is_share ? percentage_from(word) : number_from<double>(word));
              },
          .words =
              [is_share, get = std::move(get)] {
                const std::optional<double> limit = get();
                return limit ? Words{is_share ? percentage_word(*limit) : word_for(*limit)}
                             : Words{};
              }};
}

/// Each use of the option gives one NAME=VALUE. A name may hold '=' itself.
template <typename Map, typename Parse, typename Spell>
OptionField keyed_field(Map& values, const std::string& example, Parse parse, Spell spell) {
  const auto set = [&values, example, parse](const std::string& word) {
    const size_t sign = word.rfind('=');
    if (sign == std::string::npos || sign == 0)
      throw input_error("'{}' is not written as in {}", word, example);
    values[std::string(trim(word.substr(0, sign)))] = parse(trim(word.substr(sign + 1)));
  };
  const auto words = [&values, spell] {
    Words pairs;
    for (const auto& [name, value] : values) pairs.push_back(text("{}={}", name, spell(value)));
    return pairs;
  };
  return {.set = set, .words = words, .repeats = true};
}

std::string engine_from(std::string_view word) { return std::string(word.empty() ? "ort" : word); }

}  // namespace

Option& Rows::add(std::string id, OptionField field, std::string example, std::string help,
                  Replay replay) {
  return table.emplace_back(std::move(id), std::move(field), std::move(example), std::move(help),
                            replay, group);
}

Option& Rows::add_argument(std::string id, OptionField field, std::string name, std::string help) {
  Option& option = add(std::move(id), std::move(field), "", std::move(help), kNever);
  option.argument = std::move(name);
  option.has_flag = false;
  return option;
}

void Rows::add_switch(std::string id, bool& on, std::string help, Replay replay) {
  add(std::move(id), switch_field(on), "", std::move(help), replay);
}

std::string spoken_list(Words names, std::string_view conjunction) {
  const std::string last = names.back();
  names.pop_back();
  return text("{} {} {}", join(names), conjunction, last);
}

OptionField seconds_field(std::optional<double>& seconds) {
  OptionField field = single_field(seconds, seconds_from);
  field.kind = ValueKind::kSeconds;
  return field;
}

void add_model(Rows& rows, std::filesystem::path& model) {
  rows.add_argument("model", single_field(model), "MODEL",
                    "An ONNX file, a model's folder, hf://OWNER/REPO[/PATH] or zoo:NAME");
}

void add_output(Rows& rows, std::filesystem::path& output, bool& overwrite, std::string example,
                std::string help) {
  rows.add("output", single_field(output), std::move(example), std::move(help), kOutput);
  add_overwrite(rows, overwrite);
}

void add_overwrite(Rows& rows, bool& overwrite) {
  rows.add_switch("overwrite", overwrite,
                  "Replace another run, and files that onnxtune did not write or that have changed",
                  kNever);
}

void add_target(Rows& rows, std::string& name) {
  OptionField field = single_field(name);
  field.choices = shipped_targets();
  field.kind = ValueKind::kNameOrPath;
  field.set = [&name](const std::string& word) {
    if (word.empty()) throw input_error("the name is empty");
    name = word;
  };
  rows.add("target", field, "NAME|FILE",
           text("A target file, or one of {}; by default x86, or qnn on that engine",
                join(field.choices)),
           kBuild);
}

void add_interface(Rows& rows, InterfaceOptions& interface) {
  rows.add("shape", repeated_field(interface.shapes), "[NAME:]1x3x224x224",
           "Fix an input's shape; may be repeated", kInterface);
  rows.add("outputs", list_field(interface.outputs), "TENSOR,...", "Make these tensors the outputs",
           kInterface);
  rows.add("cut-at", single_field(interface.cut_at), "OPTYPE",
           "Drop the last nodes of this operator, and all after them", kInterface);
}

void add_conversion(Rows& rows, TargetOptions& target, KeepFloat& keep, InterfaceOptions& interface,
                    bool& external_data) {
  add_target(rows, target.name);
  rows.add("split", single_field(target.split), "DIR",
           "Also write each segment there, as a model of its own", kSplit);
  rows.add("keep-float", repeated_field(keep.names), "GLOB",
           "Leave the nodes of this name alone; may be repeated");
  rows.add("keep-float-op", list_field(keep.operators), "TYPE",
           "Leave the nodes of these operators alone");
  add_interface(rows, interface);
  rows.add_switch("no-fusions", target.no_fusions,
                  "Keep attention in standard operators, not ONNX Runtime's own", kBuild);
  rows.add_switch("external-data", external_data, "Put the weights in NAME.onnx.data", kBuild);
}

void add_budget(Rows& rows, Budget& budget) {
  rows.group = "Budget (all that are given must hold)";
  Words droppable;
  for (const MetricInfo& metric : metric_infos()) {
    if (!metric.drop_in.empty()) droppable.push_back(metric.drop_in);
    if (metric.option.empty()) continue;
    const auto get = [&budget, &metric] { return limit_of(budget, metric.option); };
    const auto set = [&budget, &metric](double limit) { set_limit(budget, metric.option, limit); };
    rows.add(metric.option, limit_field(metric.unit, get, set), metric.example, metric.help,
             kBudget);
  }
  rows.add("max-drop", keyed_field(budget.max_drop, "map=1%", percentage_from, percentage_word),
           "METRIC=1%", text("The points that may be lost of {}; may be repeated", join(droppable)),
           kBudget);
  add_confidence(rows, budget.confidence, "Test the interval's bad end, not the estimate");
}

void add_confidence(Rows& rows, std::optional<double>& confidence, const std::string& help) {
  const auto get = [&confidence] { return confidence; };
  const auto set = [&confidence](double share) { confidence = share; };
  rows.add("confidence", limit_field(Unit::kShare, get, set), "95%", help, kBudget);
}

void add_source(Rows& rows, DataSource& source) {
  rows.add("data", single_field(source.path), "PATH",
           "A folder of images, audio or .npz files, a list, a file of text, or one .npy or .npz",
           kSampleFiles);
}

void add_samples(Rows& rows, DataOptions& data) {
  add_source(rows, data.source);
  rows.add("samples", single_field(data.samples), "N", text("Use a seeded subset of @data"),
           kSamples);
}

void add_labelled_samples(Rows& rows, DataOptions& data) {
  rows.group = "Samples";
  add_samples(rows, data);
  rows.add("labels", single_field(data.labels), "PATH",
           "A table of names and classes; COCO JSON; or a folder of YOLO, VOC or mask files",
           kSampleFiles);
  rows.add("model-config", single_field(data.model_config), "FILE",
           "The config.json that names the classes; by default, the model's own", kSampleFiles);
  rows.add_switch("no-labels", data.no_labels, "Pass over the labels that come with the samples",
                  kSamples);
  rows.add_switch("independent-samples", data.independent,
                  "Count each sample, however like another it looks", kSamples);
}

void add_calibration_samples(Rows& rows, DataOptions& data) {
  add_labelled_samples(rows, data);
  rows.add("calibration-data", single_field(data.calibration_data.path), "PATH",
           "Calibrate on these samples", kSampleFiles);
  rows.add("holdout-data", single_field(data.holdout_data.path), "PATH",
           "Test the result on these samples", kSampleFiles);
  rows.add("calibration", single_field(data.calibration_method), "NAME",
           "int8's ranges: mse (the default), minmax, percentile or entropy", kSamples);
}

void add_images(Rows& rows, ImageOptions& images) {
  rows.group = "Images";
  rows.add("preprocess", single_field(images.preprocess), "NAME",
           "imagenet, inception (-1..1), caffe, unit (0..1), raw (0..255), yolox or yolo",
           kSamples);
  rows.add("mean", list_field(images.mean, SecondList::kReplaces), "A,B,C",
           "Subtracted after scaling, in the model's channel order", kSamples);
  rows.add("std", list_field(images.deviation, SecondList::kReplaces), "A,B,C",
           "Divided by after that", kSamples);
  rows.add_switch("bgr", images.bgr, "The model takes blue first", kSamples);
  rows.add("resize", single_field(images.resize), "HOW", "crop (the default), stretch or letterbox",
           kSamples);
  rows.add("crop-share", single_field(images.crop_share, share_from), "0.875",
           "Of the resized image, that the centre crop keeps", kSamples);
  rows.add("interpolation", single_field(images.interpolation), "NAME",
           "bilinear (the default), bicubic, lanczos, nearest, box, hamming or opencv", kSamples);
}

void add_text(Rows& rows, TextOptions& options) {
  rows.group = "Text";
  rows.add("tokenizer", single_field(options.tokenizer), "FILE",
           "A tokenizer.json; by default, the model's own", kSampleFiles);
  rows.add("max-tokens", single_field(options.max_tokens), "N",
           "Cut longer texts; by default, to what the model takes", kSamples);
  rows.add("text-column", list_field(options.columns, SecondList::kReplaces), "A[,B]",
           "The column of the text, or both of a pair; by title, or by number from 1", kSamples);
  rows.add("label-column", single_field(options.label_column), "NAME", "The column of the labels",
           kSamples);
}

void add_processing(Rows& rows, DataOptions& data) {
  add_images(rows, data.images);
  add_text(rows, data.text);
}

void add_task(Rows& rows, TaskOptions& task) {
  rows.group = "What the outputs mean (inferred, unless given)";
  rows.add("role", keyed_field(task.roles, "logits=classes", value_from<Role>, word_for<Role>),
           "OUTPUT=ROLE", spoken_list(names_of<Role>(), "or") + "; may be repeated", kBuild);
  rows.add("detector", single_field(task.detector), "NAME",
           "How the outputs become boxes: " + spoken_list(names_of<Detector>(), "or"), kBuild);
  rows.add("pooling", single_field(task.pooling), "NAME",
           "How tokens' vectors become one: " + spoken_list(names_of<Pooling>(), "or"), kBuild);
}

void add_engine(Rows& rows, CommonOptions& common, std::vector<std::string>* several) {
  rows.group = "Running";
  OptionField engine =
      several ? repeated_field(*several, engine_from) : single_field(common.engine);
  engine.choices = {"ort",       "qnn",       "openvino", "tvm",   "iree",
                    "onnx-mlir", "reference", "litert",   "torch", "tensorflow"};
  rows.add("engine", engine, "SPEC",
           text("{} or exec:COMMAND; ort by default{}", join(engine.choices),
                several ? "; may be repeated" : ""),
           kBuild);
  rows.add("engine-timeout", seconds_field(common.engine_timeout), "90s",
           "Restart a worker that is silent for this long", kNever);
  rows.add("jobs", single_field(common.jobs), "N",
           "Busy threads while working; all cores by default", kNever);
}

void add_running(Rows& rows, CommonOptions& common, std::vector<std::string>* several) {
  add_engine(rows, common, several);
  rows.add("threads", single_field(common.threads), "N",
           "Threads of the deployed model, used when timing; 1 by default", kBuild);
  rows.add("seed", single_field(common.seed, seed_from), "N",
           "Decides splits, subsets and random values; 0 by default, and 42 for run", kBuild);
}

void add_no_mpi(Rows& rows, Invocation& invocation) {
  rows.add_switch("no-mpi", invocation.no_mpi,
                  "Work alone, even if mpiexec or srun started several ranks", kNever);
}

void add_printing(Rows& rows, Invocation& invocation) {
  rows.add_switch("json", invocation.json, "Print one JSON object, and nothing else", kNever);
  rows.add_switch("quiet", invocation.quiet, "Show no progress", kNever);
}

}  // namespace onnxtune::options
