#include "api/results/changed_samples.h"

#include <openssl/evp.h>

#include <cmath>

#include "api/results/parts.h"
#include "data/image/resize.h"
#include "tasks/detection/box_agreement.h"
#include "tasks/entities.h"
#include "tasks/masks.h"

namespace onnxtune::api {
namespace {

constexpr size_t kAnswerPictureSide = 320;

/// The part of a model's input that shows the image, without the padding of a letterbox.
struct ShownArea {
  data::Frame frame;
  size_t left = 0;
  size_t top = 0;
  size_t width = 0;
  size_t height = 0;

  ShownArea(const data::Image& picture, const data::Example& example) {
    const auto whole_width = static_cast<double>(picture.width);
    const auto whole_height = static_cast<double>(picture.height);
    frame = data::frame_of(example.truth).value_or(data::Frame{whole_width, whole_height});
    const auto within = [](double place, double least, double most) {
      return static_cast<size_t>(std::clamp(std::round(place), least, most));
    };
    left = within(frame.left, 0, whole_width - 1);
    top = within(frame.top, 0, whole_height - 1);
    width = within(frame.left + frame.width * frame.scale_x, static_cast<double>(left + 1),
                   whole_width) -
            left;
    height = within(frame.top + frame.height * frame.scale_y, static_cast<double>(top + 1),
                    whole_height) -
             top;
  }

  data::Image cut_from(const data::Image& picture) const {
    data::Image part = data::blank_image(width, height, picture.channels);
    const size_t row = width * picture.channels;
    for (size_t y = 0; y < height; ++y) {
      std::copy_n(&picture.pixels[((top + y) * picture.width + left) * picture.channels], row,
                  &part.pixels[y * row]);
    }
    return part;
  }

  double share_across(double x) const {
    return std::clamp(
        (frame.left + x * frame.scale_x - static_cast<double>(left)) / static_cast<double>(width),
        0.0, 1.0);
  }
  double share_down(double y) const {
    return std::clamp(
        (frame.top + y * frame.scale_y - static_cast<double>(top)) / static_cast<double>(height),
        0.0, 1.0);
  }
};

std::vector<results::DrawnBox> drawn_boxes(std::span<const tasks::ComparedBox> compared,
                                           const ShownArea& area, const tasks::Task& task) {
  std::vector<results::DrawnBox> boxes;
  for (const auto& [box, matched] : compared) {
    boxes.push_back({area.share_across(box.left), area.share_down(box.top),
                     area.share_across(box.right), area.share_down(box.bottom),
                     task.class_name(box.label), box.score, matched});
  }
  return boxes;
}

/// Each class has a colour of its own, but for class 0, which is usually the background.
data::Image tinted(const data::Image& picture, const tasks::PositionHead& head,
                   const Tensors& outputs) {
  const std::vector<int32_t> classes = tasks::pixel_classes(
      head, outputs.at(head.output), std::nullopt, picture.width, picture.height);
  data::Image result = data::blank_image(picture.width, picture.height, 3);
  constexpr double kGoldenAngle = 2.39996;
  constexpr double kThirdOfATurn = 2.0944;
  for (size_t i = 0; i < result.pixels.size(); ++i) {
    const int32_t number = i / 3 < classes.size() ? classes[i / 3] : 0;
    const double own = picture.pixels[i / 3 * picture.channels + i % 3 % picture.channels];
    const double tint =
        128 + 127 * std::cos(number * kGoldenAngle + static_cast<double>(i % 3) * kThirdOfATurn);
    result.pixels[i] = static_cast<uint8_t>(number > 0 ? 0.4 * own + 0.6 * tint : own);
  }
  return result;
}

std::vector<std::string> texts_of(const data::Example& example) {
  const auto found = example.truth.find(data::kTextField);
  return found == example.truth.end() ? std::vector<std::string>() : strings_of(found->second);
}

std::vector<results::TaggedWord> tagged_words(const AnsweredSample& sample,
                                              const tasks::Task& task) {
  const std::vector<std::string> words = texts_of(sample.example);
  const std::vector<std::string> before = given_tags(task, sample.example, sample.reference);
  const std::vector<std::string> after = given_tags(task, sample.example, sample.outputs);
  const std::vector<std::string> labels = labelled_tags(task, sample.example);
  std::vector<results::TaggedWord> result;
  for (size_t i = 0; i < std::min({words.size(), before.size(), after.size()}); ++i)
    result.push_back({words[i], before[i], after[i], i < labels.size() ? labels[i] : ""});
  return result;
}

}  // namespace

size_t Thumbnails::add(const data::Image& picture, size_t longest_side) {
  const size_t longest = std::max({picture.width, picture.height, longest_side});
  const auto shrunk = [&](size_t side) {
    return std::max<size_t>(1, side * longest_side / longest);
  };
  const std::string jpeg =
      encode_jpeg(resize(picture, shrunk(picture.width), shrunk(picture.height)), 75);
  std::vector<unsigned char> base64((jpeg.size() + 2) / 3 * 4 + 1);
  const int size =
      EVP_EncodeBlock(base64.data(), reinterpret_cast<const unsigned char*>(jpeg.data()),
                      static_cast<int>(jpeg.size()));
  all_.emplace_back(base64.begin(), base64.begin() + size);
  return all_.size() - 1;
}

results::ChangedSample changed_result(const tasks::ChangedSample& changed,
                                      const data::Example& example, const tasks::Task& task) {
  results::ChangedSample result{.name = example.name, .sqnr_db = stats::to_db(changed.noise)};
  const std::vector<std::string> texts = texts_of(example);
  const bool are_words = example.truth.contains(data::kWordStartsField);
  results::SampleView view{.text = join(texts, are_words ? " " : "\n")};
  if (const auto& answers = changed.answers; answers && answers->total > 0)
    view.changed_share = answers->changed / answers->total;
  if (const std::optional<tasks::Answer>& answer = changed.answer) {
    result.kl_divergence = answer->divergence;
    if (!answer->is_set) {
      result.reference_class = answer->float_class;
      result.top_class = only_if(answer->top_class >= 0, answer->top_class);
      result.label = answer->label;
    }
  }
  if (!task.class_names.empty()) {
    const auto name = [&](std::optional<int64_t> number) {
      return number ? task.class_name(*number) : "";
    };
    view.reference_class = name(result.reference_class);
    view.top_class = name(result.top_class);
    view.label = name(result.label);
  }
  if (!view.text.empty() || !view.reference_class.empty() || view.changed_share) result.view = view;
  return result;
}

void add_texts(results::ChangedSample& result, const eval::ShownText& shown,
               const data::Example& example) {
  results::SampleView& view = result.view ? *result.view : result.view.emplace();
  if (!shown.prompt.empty()) view.text = shown.prompt;
  view.reference_output = shown.reference;
  view.output = shown.own;
  if (const auto said = example.truth.find(data::kTranscriptField); said != example.truth.end())
    view.label = strings_of(said->second).front();
}

void add_answers(results::ChangedSample& result, const AnsweredSample& sample,
                 const tasks::Task& task, Thumbnails& thumbnails) {
  results::SampleView& view = result.view ? *result.view : result.view.emplace();
  if (task.has_positions(Role::kTokens)) view.words = tagged_words(sample, task);
  if (!sample.picture) return;
  const ShownArea area(*sample.picture, sample.example);
  const auto add = [&](const data::Image& picture) {
    return thumbnails.add(area.cut_from(picture), kAnswerPictureSide);
  };
  if (const auto& head = task.detector) {
    result.thumbnail = add(*sample.picture);
    const auto [before, after] =
        compare_boxes(*head, sample.example, sample.reference, sample.outputs);
    view.reference_boxes = drawn_boxes(before, area, task);
    view.boxes = drawn_boxes(after, area, task);
  } else if (task.positions && task.has_positions(Role::kPixels)) {
    view.reference_mask = add(tinted(*sample.picture, *task.positions, sample.reference));
    view.mask = add(tinted(*sample.picture, *task.positions, sample.outputs));
  }
}

}  // namespace onnxtune::api
