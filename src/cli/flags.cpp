#include "cli/flags.h"

#include <algorithm>

#include "cli/words.h"

namespace onnxtune::cli {

void Flags::model(std::filesystem::path& path) {
  this->path("MODEL", "", "An ONNX file, hf://OWNER/REPO/PATH or zoo:NAME", path);
}

void Flags::objectives(std::vector<Objective>& objectives) {
  repeated("--objectives", "LIST", "Of error, size and latency; all by default",
           [&objectives](const auto& list) { append_names(objectives, list); });
}

void Flags::output(std::filesystem::path& path, const std::string& kind, const std::string& help) {
  this->path("-o,--output", kind, help, path);
}

void Flags::source(DataSource& source) {
  path("--data", "PATH", "A folder of images or .npz files, a list file, or one .npy or .npz",
       source.path);
}

void Flags::samples(DataOptions& data) {
  source(data.source);
  value("--samples", "N", "Use a seeded subset of --data",
        [&data](const auto& word) { data.samples = number<size_t>(word); });
}

void Flags::overwrite(bool& overwrite) {
  toggle("--overwrite",
         "Replace another run, and files that onnxtune did not write or that have changed",
         overwrite);
}

void Flags::labelled_samples(DataOptions& data) {
  group_ = "Samples";
  samples(data);
  path("--labels", "FILE", "A file name and a class on each row", data.labels);
  toggle("--no-labels", "Pass over the labels that come with the samples", data.no_labels);
  toggle("--independent-samples", "Count each sample, however like another it looks",
         data.independent);
}

void Flags::data(DataOptions& data) {
  labelled_samples(data);
  path("--calibration-data", "PATH", "Calibrate on these samples", data.calibration_data.path);
  path("--holdout-data", "PATH", "Test the result on these samples", data.holdout_data.path);
  value("--calibration", "NAME", "int8's ranges: mse (the default), minmax, percentile or entropy",
        [&data](const auto& word) { data.calibration_method = from_string<Calibration>(word); });
  images(data.images);
}

void Flags::images(ImageOptions& images) {
  group_ = "Images";
  value("--preprocess", "NAME", "imagenet, inception (-1..1), caffe, unit (0..1) or raw (0..255)",
        [&images](const auto& word) { images.preprocess = from_string<Preprocess>(word); });
  value("--mean", "A,B,C", "Subtracted after scaling, in the model's channel order",
        [&images](const auto& word) { images.mean = numbers(word); });
  value("--std", "A,B,C", "Divided by after that",
        [&images](const auto& word) { images.deviation = numbers(word); });
  toggle("--bgr", "The model takes blue first", images.bgr);
  value("--resize", "HOW", "crop (the default), stretch or letterbox",
        [&images](const auto& word) { images.resize = from_string<Resize>(word); });
  value("--crop-share", "0.875", "Of the resized image, that the centre crop keeps",
        [&images](const auto& word) { images.crop_share = share(word); });
  value("--interpolation", "NAME",
        "bilinear (the default), bicubic, lanczos, nearest, box or hamming",
        [&images](const auto& word) { images.interpolation = from_string<Interpolation>(word); });
}

void Flags::budget(Budget& budget) {
  group_ = "Budget (all that are given must hold)";
  value("--min-agreement", "98%", "Top-1 answers unchanged from the reference",
        [&budget](const auto& word) { budget.min_agreement = percentage(word); });
  value("--max-accuracy-drop", "1%", "Top-1 accuracy lost, in points; needs labels",
        [&budget](const auto& word) { budget.max_accuracy_drop = percentage(word); });
  value("--min-sqnr", "30", "Signal to noise in dB, on each float output",
        [&budget](const auto& word) { budget.min_sqnr = number<double>(word); });
  value("--min-cosine", "0.99", "Mean cosine similarity, for embeddings",
        [&budget](const auto& word) { budget.min_cosine = number<double>(word); });
  value("--confidence", "95%", "Test the interval's bad end, not the estimate",
        [&budget](const auto& word) { budget.confidence = percentage(word); });
}

void Flags::search(TuneOptions& options) {
  overwrite(options.overwrite);
  repeated("--pick", "LIST", "Of smallest, fastest and balanced; all by default",
           [&options](const auto& list) { append_names(options.picks, list); });
  repeated("--formats", "LIST",
           "Of int8, int8-dynamic, fp16, w16, w10, w8, w6 and w4; all by default",
           [&options](const auto& list) { append_names(options.formats, list); });
  value("--strategy", "NAME", "guided (the default), or stepwise as in SeQTO",
        [&options](const auto& word) { options.strategy = from_string<Strategy>(word); });
  value("--time-limit", "90s", "End by about then, with the best result so far; in s, m or h",
        [&options](const auto& word) { options.time_limit = seconds(word); });
}

void Flags::conversion(QuantizeOptions& options) {
  value("--to", "FORMAT", "int8, int8-dynamic, fp16, w16, w10, w8, w6, w4 or fp32",
        [&options](const auto& word) { options.format = from_string<Format>(word); });
  path("--plan", "FILE", "A format for each layer, as tune writes it", options.plan);
  value("--io-type", "TYPE", "fp16, uint8 or int8, for the float32 inputs and outputs",
        [&options](const auto& word) { options.io_type = from_string<IoType>(word); });
}

void Flags::target(std::string& name) {
  value("--target", "NAME|FILE",
        text("A target file, or one of {}; x86 by default", join(shipped_targets())),
        [&name](const auto& word) {
          if (word.empty()) throw input_error("the name is empty");
          name = word;
        });
}

void Flags::target(TargetOptions& target) {
  this->target(target.name);
  path("--split", "DIR", "Also write each segment there, as a model of its own", target.split);
}

void Flags::keep_float(KeepFloat& keep) {
  repeated("--keep-float", "GLOB", "Leave the nodes of this name alone; may be repeated",
           [&keep](const auto& word) { keep.names.push_back(word); });
  repeated("--keep-float-op", "TYPE", "Leave the nodes of these operators alone",
           [&keep](const auto& list) {
             std::ranges::copy(items(list), std::back_inserter(keep.operators));
           });
}

void Flags::interface(InterfaceOptions& interface) {
  repeated("--shape", "[NAME:]1x3x224x224", "Fix an input's shape; may be repeated",
           [&interface](const auto& word) { interface.shapes.push_back(named_shape(word)); });
  repeated("--outputs", "TENSOR,...", "Make these tensors the outputs",
           [&interface](const auto& list) {
             std::ranges::copy(items(list), std::back_inserter(interface.outputs));
           });
  value("--cut-at", "OPTYPE", "Drop the last nodes of this operator, and all after them",
        [&interface](const auto& word) { interface.cut_at = word; });
}

void Flags::external_data(bool& external_data) {
  toggle("--external-data", "Put the weights in NAME.onnx.data", external_data);
}

void Flags::random_data(DataOptions& data) {
  toggle("--random-data", "Calibrate on made-up samples, for timing only", data.random);
}

void Flags::engine(CommonOptions& common, std::vector<std::string>* several) {
  group_ = "Running";
  const std::string help =
      "ort (the default), openvino, tvm, reference, litert, torch or exec:COMMAND";
  if (several) {
    repeated("--engine", "SPEC", help + "; may be repeated",
             [several](const auto& word) { several->push_back(word.empty() ? "ort" : word); });
  } else {
    value("--engine", "SPEC", help, [&common](const auto& word) { common.engine = word; });
  }
  value("--engine-timeout", "90s", "Restart a worker that is silent for this long",
        [&common](const auto& word) { common.engine_timeout = seconds(word); });
  value("--jobs", "N", "Busy threads while working; all cores by default",
        [&common](const auto& word) { common.jobs = number<int>(word); });
}

void Flags::common(CommonOptions& common, std::vector<std::string>* several) {
  engine(common, several);
  value("--threads", "N", "Threads of the deployed model, used when timing; 1 by default",
        [&common](const auto& word) { common.threads = number<int>(word); });
  value("--seed", "N", "Decides splits, subsets and random values; 0 by default, and 42 for run",
        [&common](const auto& word) { common.seed = number<uint64_t>(word); });
}

void Flags::no_mpi(bool& no_mpi) {
  toggle("--no-mpi", "Work alone, even if mpiexec or srun started several ranks", no_mpi);
}

void Flags::console(Console& console) {
  toggle("--json", "Print one JSON object, and nothing else", console.json);
  toggle("--quiet", "Show no progress", console.quiet);
}

}  // namespace onnxtune::cli
