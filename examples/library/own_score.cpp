// Tunes the Fashion-MNIST example so that its best three classes stay the same, and runs the result
// on an image from memory. Usage: own_score EXAMPLE_FOLDER OUTPUT_FOLDER

#include <onnxtune/onnxtune.h>

#include <algorithm>
#include <iostream>

namespace {

std::vector<std::size_t> best_three(const onnxtune::Arrays& outputs) {
  const auto& scores = std::get<std::vector<float>>(outputs.begin()->second.values);
  std::vector<std::size_t> classes(scores.size());
  for (std::size_t i = 0; i < classes.size(); ++i) classes[i] = i;
  std::ranges::stable_sort(classes, std::greater(), [&](std::size_t i) { return scores[i]; });
  classes.resize(3);
  return classes;
}

double top_three_overlap(const onnxtune::SampleOutputs& sample) {
  const std::vector<std::size_t> wanted = best_three(sample.reference);
  double shared = 0;
  for (const std::size_t found : best_three(sample.outputs))
    shared += static_cast<double>(std::ranges::count(wanted, found));
  return shared / 3;
}

int tune_and_run(const std::filesystem::path& example, const std::filesystem::path& output) {
  onnxtune::TuneOptions tuning;
  tuning.model = example / "model.onnx";
  tuning.output = output;
  tuning.data.source.path = example / "samples.npz";
  tuning.data.images.preprocess = onnxtune::Preprocess::kUnit;
  tuning.budget.own_score = {
      .name = "top-3 overlap", .measure = top_three_overlap, .max_drop = 0.01};
  tuning.picks = {onnxtune::Pick::kSmallest};
  tuning.common.on_progress = [](std::string_view stage, std::size_t done, std::size_t) {
    if (done == 0) std::cerr << stage << '\n';
  };
  const onnxtune::TuneResult tuned = onnxtune::tune(tuning);
  std::cout << tuned.summary << tuned.failure;
  if (tuned.outcome != onnxtune::Outcome::kDone) return 1;

  const onnxtune::Array grey{{1, 1, 28, 28}, std::vector<float>(784, 0.5F)};
  onnxtune::RunOptions running;
  running.model = tuned.picks["smallest"].path;
  running.feed.data.source = onnxtune::in_memory({{{"image", grey}}});
  running.on_outputs = [](std::string_view, const onnxtune::Arrays& outputs) {
    std::cout << "A grey image is of class " << best_three(outputs).front() << '\n';
  };
  return onnxtune::run(running).outcome == onnxtune::Outcome::kDone ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw onnxtune::InputError("usage: own_score EXAMPLE_FOLDER OUTPUT_FOLDER");
    return tune_and_run(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
