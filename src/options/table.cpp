#include "options/table.h"

#include <map>
#include <ranges>

#include "onnxtune/format.h"
#include "options/shared_rows.h"

namespace onnxtune::options {
namespace {

std::string list_help(const Words& names) {
  return text("Of {}; all by default", spoken_list(names, "and"));
}

/// Float is always allowed, so help sets it apart.
Words formats_but_float() {
  Words names = names_of<Format>();
  std::erase(names, to_string(Format::kFp32));
  return names;
}

std::string formats_help() {
  return text("Of {}; by default those that suit the model",
              spoken_list(formats_but_float(), "and"));
}

/// `unit` is that of Limit::value.
OptionField result_limit_field(std::optional<Limit>& limit, Limit (*parse)(std::string_view),
                               std::string_view unit) {
  return field_of_type<std::string>(
      [&limit, parse](const std::string& word) { limit = parse(word); },
      [&limit, unit] {
        return limit ? Words{text("{:.12g}{}", limit->value, limit->is_ratio ? "x" : unit)}
                     : Words{};
      });
}

OptionField bounds_field(std::map<std::string, double>& bounds) {
  const auto set = [&bounds](const std::string& list) {
    for (const std::string& item : items_from(list)) {
      const auto [type, bound] = bound_from(item);
      bounds[type] = bound;
    }
  };
  const auto words = [&bounds] {
    Words items;
    for (const auto& [type, bound] : bounds) items.push_back(text("{}:{}", type, bound));
    return items;
  };
  return {.set = set, .words = words, .is_list = true, .repeats = true};
}

OptionField via_field(ConvertOptions& options) {
  OptionField field = single_field(options.via);
  field.choices.emplace_back("all");
  field.set = [&options, set = field.set](const std::string& word) {
    options.via.reset();
    options.via_all = lower_case(trim(word)) == "all";
    if (!options.via_all) set(word);
  };
  return field;
}

void add_feed(Rows& rows, FeedOptions& feed) {
  rows.group = "Inputs (random, unless one of the first three is given)";
  rows.add("load-ref", single_field(feed.load_ref), "DIR",
           "A folder of input_N.pb and output_N.pb");
  rows.add("load-ref-from-numpy", single_field(feed.load_npz), "FILE",
           "An .npz, keyed by name or as input_N and output_N");
  add_samples(rows, feed.data);
  rows.add("shape-info", list_field(feed.shapes), "0:1x10x20,...",
           "The sizes of inputs, by number or name");
  rows.add("lower-bound", bounds_field(feed.lower_bounds), "TYPE:N,...",
           "Of random values: -0.1, -10, or 0 if unsigned");
  rows.add("upper-bound", bounds_field(feed.upper_bounds), "TYPE:N,...",
           "Of random values: 0.1, or 10 for integers");
  add_processing(rows, feed.data);
}

void add_verifying(Rows& rows, VerifyOptions& verify) {
  rows.group = "Verifying";
  rows.add("verify", single_field(verify.against), "WHAT",
           "Against ref (the stored outputs) or onnxruntime");
  rows.add_switch("verify-every-value", verify.every_value,
                  "|a - r| <= atol + rtol * |r|; the default");
  rows.add("verify-with-softmax", single_field(verify.softmax_axis), "AXIS",
           "Compare after a softmax over this axis");
  rows.add("rtol", single_field(verify.rtol), "X",
           "By default 0.05, or less for values that lie close together");
  rows.add("atol", single_field(verify.atol), "X", "By default 0.01, or less for small values");
  rows.add_switch("verify-all-ops", verify.all_ops, "Check the outputs of every node");
  rows.add("save-onnx", single_field(verify.save_onnx), "FILE",
           text("Keep the model that @verify-all-ops makes"));
}

void add_compiling(Rows& rows, CompileOptions& compile) {
  rows.group = "Compiling";
  rows.add_switch("compile-only", compile.only, "Stop before running");
  OptionField args = single_field(compile.args);
  args.repeats = true;
  args.set = [&compile](std::string_view words) {
    if (words.starts_with('=')) words.remove_prefix(1);  // As in -c="-O3".
    compile.args += text("{}{}", compile.args.empty() ? "" : " ", words);
  };
  rows.add("compile-args", args, "WORDS", "The engine's options, as in \"-O2 disable=FuseOps\"");
  rows.add("save-model", single_field(compile.save), "DIR", "Keep the compiled model");
  rows.add("load-model", single_field(compile.load), "DIR",
           "Run a model that was kept; MODEL is optional");
  rows.add("default-model-name", single_field(compile.model_name), "NAME",
           "Of the file that is kept or loaded; model by default");
  rows.add("cache-model", single_field(compile.cache), "DIR",
           "Compile only if this model and these options are new");
  rows.add_switch("compile-using-input-shape", compile.for_input_shapes,
                  "Compile for the inputs' shapes alone");
  const std::string log = "compilation.log";
  rows.add("log-to-file", single_field(compile.log), "FILE",
           text("Write the engine's log; to {} by default", log))
      .fallback = log;
}

void add_layers(Rows& rows, LayerOptions& layers) {
  rows.group = "Layers";
  rows.add_switch("layers", layers.enabled, "Compare layer by layer, and name the first at fault");
  rows.add_switch("reduce", layers.reduce,
                  text("Also write the smallest sub-model that disagrees; needs @output"));
  rows.add("layer-sqnr", single_field(layers.min_sqnr), "DB",
           "A layer is at fault below this; by default, by its precision");
  rows.add("layer-samples", single_field(layers.samples), "N",
           text("Watch the layers on at most this many; {} by default", LayerOptions().samples));
}

void add_model_settings(Rows& rows, Invocation& invocation) {
  ComparedModel any_model;
  const Words keys(std::from_range, std::views::transform(option_table(any_model), &Option::id));
  rows.add("for", repeated_field(invocation.model_settings), "MODEL:KEY=VALUE",
           "An option for one model, by its number or name: " + spoken_list(keys, "or"));
}

}  // namespace

OptionTable option_table(TuneOptions& options, Invocation& invocation) {
  Rows rows;
  rows.add_argument("model", repeated_field(invocation.models), "MODEL",
                    "ONNX files or folders, hf://OWNER/REPO[/PATH], or what convert takes");
  add_output(rows, options.output, options.overwrite, "DIR",
             "The folder for the models, plans, report and journal");
  rows.add("pick", list_field(options.picks), "LIST", list_help(names_of<Pick>()));
  rows.add("formats", list_field(options.formats), "LIST", formats_help());
  rows.add("strategy", single_field(options.strategy), "NAME",
           "guided (the default), or stepwise as in SeQTO");
  rows.add("time-limit", seconds_field(options.time_limit), "90s",
           "End by about then, with the best result so far; in s, m or h", Replay::kNever);
  add_conversion(rows, options.target, options.keep_float, options.interface,
                 options.external_data);
  add_budget(rows, options.budget);
  rows.group = "Limits (they add the pick best)";
  rows.add("max-size", result_limit_field(options.max_size, size_limit_from, "B"), "40MB",
           "Of the files; or a share of the float model's, as 0.2x", Replay::kBudget);
  rows.add("max-latency", result_limit_field(options.max_latency, time_limit_from, "s"), "5ms",
           "On this machine; or a share, as 0.6x", Replay::kBudget);
  rows.add("speed-of", single_field(options.speed_of), "PHASE",
           "What is timed of generating text: prompt, decoding or both", Replay::kBudget);
  add_calibration_samples(rows, options.data);
  add_processing(rows, options.data);
  add_task(rows, options.task);
  add_running(rows, options.common);
  add_no_mpi(rows, invocation);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(QuantizeOptions& options, Invocation& invocation) {
  Rows rows;
  add_model(rows, options.model);
  rows.add("to", single_field(options.format), "FORMAT",
           text("{} or {}", join(formats_but_float()), to_string(Format::kFp32)));
  rows.add("plan", single_field(options.plan), "FILE",
           "A format for each layer, as tune writes it");
  rows.add("io-type", single_field(options.io_type), "TYPE",
           spoken_list(names_of<IoType>(), "or") + ", for the float32 inputs and outputs");
  add_output(rows, options.output, options.overwrite, "PATH",
             "A file, or a folder for a folder; NAME_FORMAT beside the model by default");
  add_conversion(rows, options.target, options.keep_float, options.interface,
                 options.external_data);
  rows.add_switch("random-data", options.data.random,
                  "Calibrate on made-up samples, for timing only");
  add_budget(rows, options.budget);
  add_calibration_samples(rows, options.data);
  add_processing(rows, options.data);
  add_task(rows, options.task);
  add_running(rows, options.common);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(ConvertOptions& options, Invocation& invocation) {
  Rows rows;
  rows.add_argument("source", single_field(options.source), "SOURCE",
                    "hf://OWNER/REPO, torchvision:NAME, a checkpoint's or SavedModel's folder, or "
                    "a .pt2, Keras, .tflite or ONNX file");
  add_output(rows, options.output, options.overwrite, "PATH",
             "An .onnx or .tflite file, or a folder for ONNX with its configs");
  rows.add("via", via_field(options), "NAME",
           spoken_list(names_of<Converter>(), "or") + "; all compares those that apply");
  rows.add("shape", repeated_field(options.shapes), "[NAME:]1x3x224x224",
           "Fix an input's shape; may be repeated");
  add_budget(rows, options.budget);
  add_labelled_samples(rows, options.data);
  add_processing(rows, options.data);
  add_task(rows, options.task);
  add_running(rows, options.common);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(InspectOptions& options, Invocation& invocation) {
  Rows rows;
  add_model(rows, options.model);
  add_task(rows, options.task);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(ReportOptions& options, Invocation& invocation) {
  Rows rows;
  rows.add_argument("path", repeated_field(options.paths), "PATH",
                    "A run's folder or run.json, a result file of SeQTO, or a folder of those");
  add_output(rows, options.output, options.overwrite, "DIR",
             "The folder for the pages; by default, where the runs are");
  rows.add("objectives", list_field(options.objectives), "LIST", list_help(names_of<Objective>()));
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(RunOptions& options, Invocation& invocation) {
  Rows rows;
  rows.add_argument("model", single_field(options.model), "MODEL",
                    "A model's file or folder, hf://OWNER/REPO[/PATH] or zoo:NAME")
      .has_flag = true;
  rows.add("warmup", single_field(options.warmup), "N", "Runs before the timed ones; 0 by default");
  rows.add("n-iteration", single_field(options.iterations), "N",
           "Timed runs of each sample; 1 by default");
  rows.add("save-ref", single_field(options.save_ref), "DIR", "Write input_N.pb and output_N.pb");
  add_overwrite(rows, options.overwrite);
  rows.add_switch("print-input", options.print_input, "Print every input value");
  rows.add_switch("print-output", options.print_output, "Print every output value");
  rows.add_switch("print-signatures", options.print_signatures,
                  "Print what the model takes and gives");
  add_interface(rows, options.interface);
  add_feed(rows, options.feed);
  add_verifying(rows, options.verify);
  add_compiling(rows, options.compile);
  add_running(rows, options.common);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(EvalOptions& options, Invocation& invocation) {
  Rows rows;
  rows.add_argument("model", repeated_field(invocation.models), "MODEL",
                    "Files or folders of models; the others' drops are from the first");
  add_confidence(rows, options.confidence, "Of each end of an interval");
  add_model_settings(rows, invocation);
  add_interface(rows, options.interface);
  add_labelled_samples(rows, options.data);
  add_processing(rows, options.data);
  add_task(rows, options.task);
  add_engine(rows, options.common);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(DiffOptions& options, Invocation& invocation) {
  Rows rows;
  rows.add_argument("model", repeated_field(invocation.models), "MODEL",
                    "Files or folders of models; the first is the reference");
  add_output(rows, options.output, options.overwrite, "DIR",
             "The folder for the report and the journal");
  rows.add_switch("all-pairs", options.all_pairs, "Compare everything with everything");
  rows.add("repeat", single_field(options.repeat), "N",
           "Run each sample this often, to find what is not deterministic");
  add_model_settings(rows, invocation);
  add_interface(rows, options.interface);
  add_layers(rows, options.layers);
  add_budget(rows, options.budget);
  add_labelled_samples(rows, options.data);
  add_processing(rows, options.data);
  add_task(rows, options.task);
  add_running(rows, options.common, &options.engines);
  add_no_mpi(rows, invocation);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(ComparedModel& model) {
  Rows rows;
  add_source(rows, model.data);
  add_images(rows, model.images);
  InterfaceOptions& interface = model.interface;
  rows.add("shape", repeated_field(interface.shapes), "", "");
  rows.add("inputs", list_field(model.inputs, SecondList::kReplaces), "", "");
  rows.add("outputs", list_field(interface.outputs, SecondList::kReplaces), "", "");
  rows.add("cut-at", single_field(interface.cut_at), "", "");
  rows.add("scores", single_field(model.scores), "", "");
  rows.add("background", single_field(model.background), "", "");
  return rows.table;
}

OptionTable option_table(MutateOptions& options, Invocation& invocation) {
  Rows rows;
  add_model(rows, options.model);
  add_output(rows, options.output, options.overwrite, "DIR",
             "The folder for the mutants and their manifest");
  rows.add("count", single_field(options.count), "N",
           text("How many to write at most; {} by default", MutateOptions().count));
  rows.add("level", single_field(options.level), "WHERE",
           text("graph (the default), or kernel for the loops that @engine tvm compiles"));
  rows.add(
      "kinds", list_field(options.kinds), "LIST",
      text("Of {}; by default all that the level has", spoken_list(names_of<Mutation>(), "and")));
  rows.add("at", repeated_field(options.at), "GLOB",
           "Only at the nodes of this name; may be repeated");
  add_interface(rows, options.interface);
  add_budget(rows, options.budget);
  add_labelled_samples(rows, options.data);
  add_processing(rows, options.data);
  add_task(rows, options.task);
  add_running(rows, options.common, &options.engines);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(CompatOptions& options, Invocation& invocation) {
  Rows rows;
  add_model(rows, options.model);
  add_target(rows, options.target);
  add_output(rows, options.output, options.overwrite, "DIR",
             "The folder for a page and an annotated model");
  add_interface(rows, options.interface);
  rows.group = "Probing";
  rows.add_switch("probe", options.probe,
                  text("Also try the quantized model on @engine, and isolate what fails"));
  add_source(rows, options.data.source);
  add_processing(rows, options.data);
  add_engine(rows, options.common);
  add_printing(rows, invocation);
  return rows.table;
}

OptionTable option_table(ServeOptions& options, Invocation& /*invocation*/) {
  Rows rows;
  add_engine(rows, options.common);
  return rows.table;
}

}  // namespace onnxtune::options
