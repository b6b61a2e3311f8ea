#include <ranges>

#include "cli/flags.h"
#include "cli/interrupts.h"
#include "cli/words.h"

namespace onnxtune::cli {
namespace {

void set_own_option(ComparedModel& model, const std::string& key, const std::string& word) {
  const std::map<std::string, std::function<void()>> setters{
      {"data", [&] { model.data.path = word; }},
      {"preprocess", [&] { model.images.preprocess = from_string<Preprocess>(word); }},
      {"mean", [&] { model.images.mean = numbers(word); }},
      {"std", [&] { model.images.deviation = numbers(word); }},
      {"bgr", [&] { model.images.bgr = true; }},
      {"resize", [&] { model.images.resize = from_string<Resize>(word); }},
      {"crop-share", [&] { model.images.crop_share = share(word); }},
      {"interpolation", [&] { model.images.interpolation = from_string<Interpolation>(word); }},
      {"shape", [&] { model.interface.shapes.push_back(named_shape(word)); }},
      {"inputs", [&] { model.inputs = items(word); }},
      {"outputs", [&] { model.interface.outputs = items(word); }},
      {"cut-at", [&] { model.interface.cut_at = word; }},
      {"scores", [&] { model.scores = from_string<ScoreKind>(word); }},
      {"background", [&] { model.background = from_string<Background>(word); }}};
  const auto setter = setters.find(key);
  if (setter == setters.end())
    throw input_error("'{}' is not one of {}", key,
                      join({std::from_range, std::views::keys(setters)}));
  if (word.empty() != (key == "bgr"))
    throw input_error("{} {}", key, word.empty() ? "needs a value" : "takes no value");
  setter->second();
}

/// MODEL:KEY[=VALUE]. Both the model's name and the value may hold colons.
void apply_own_option(std::vector<ComparedModel>& models, const std::string& setting) {
  for (const bool by_number : {false, true}) {
    for (size_t i = 0; i < models.size(); ++i) {
      const std::filesystem::path& path = models[i].path;
      for (const std::string& name : by_number
                                         ? std::vector{std::to_string(i + 1)}
                                         : std::vector{path.string(), path.filename().string()}) {
        if (!setting.starts_with(name + ":")) continue;
        const auto is_namesake = [&](const ComparedModel& other) {
          return other.path == name || (other.path.filename() == name && path != name);
        };
        if (!by_number && std::ranges::count_if(models, is_namesake) > 1)
          throw input_error("several models are called {}; give its number", name);
        const std::string rest = setting.substr(name.size() + 1);
        const size_t equals = std::min(rest.find('='), rest.size());
        return set_own_option(models[i], rest.substr(0, equals),
                              rest.substr(std::min(equals + 1, rest.size())));
      }
    }
  }
  throw input_error(
      "'{}' must begin with a model's name, or its number from 1 to {}, as in 1:preprocess=unit",
      setting, models.size());
}

void declare_layers(Flags& flags, LayerOptions& layers) {
  flags.group("Layers");
  flags.toggle("--layers", "Compare layer by layer, and name the first at fault", layers.enabled);
  flags.toggle("--reduce", "Also write the smallest sub-model that disagrees; needs -o",
               layers.reduce);
  flags.value("--layer-sqnr", "DB", "A layer is at fault below this; by default, by its precision",
              [&layers](const auto& word) { layers.min_sqnr = number<double>(word); });
  flags.value("--layer-samples", "N",
              text("Watch the layers on at most this many; {} by default", layers.samples),
              [&layers](const auto& word) { layers.samples = number<size_t>(word); });
}

}  // namespace

Command diff_command() {
  return {
      "diff", "Compare models and engines, and find the layer where they part",
      "onnxtune diff model.onnx --engine ort --engine openvino --data samples.npz --layers -o out",
      [](Flags& flags, Console& console) {
        const auto options = std::make_shared<DiffOptions>();
        const auto paths = std::make_shared<std::vector<std::filesystem::path>>();
        const auto settings = std::make_shared<std::vector<std::string>>();
        flags.arguments("MODEL", "ONNX, .tflite or .pt2 files; the first is the reference", *paths);
        flags.output(options->output, "DIR", "The folder for the report and the journal");
        flags.overwrite(options->overwrite);
        flags.toggle("--all-pairs", "Compare everything with everything", options->all_pairs);
        flags.value("--repeat", "N",
                    "Run each sample this often, to find what is not deterministic",
                    [=](const auto& word) { options->repeat = number<size_t>(word); });
        flags.repeated(
            "--for", "MODEL:KEY=VALUE",
            "An option for one model, by its number or name: data, preprocess, mean, std, "
            "bgr, resize, crop-share, interpolation, shape, inputs, outputs, cut-at, scores or "
            "background",
            [=](const auto& word) { settings->push_back(word); });
        flags.interface(options->interface);
        declare_layers(flags, options->layers);
        flags.budget(options->budget);
        flags.labelled_samples(options->data);
        flags.images(options->data.images);
        flags.common(options->common, &options->engines);
        const auto alone = std::make_shared<bool>();
        flags.no_mpi(*alone);
        flags.console(console);
        return [options, paths, settings, alone, &console] {
          options->mpi = !*alone;
          for (const auto& path : *paths) options->models.push_back({path});
          for (const std::string& setting : *settings)
            about("--for", [&] { apply_own_option(options->models, setting); });
          console.attach(options->common);
          options->common.should_stop = catch_interrupts();
          return diff(*options);
        };
      }};
}

}  // namespace onnxtune::cli
