#pragma once

#include <map>

#include "data/image/image.h"
#include "eval/shown_text.h"
#include "onnxtune/results.h"
#include "tasks/changed_samples.h"

// What a report shows of the samples that a model changes.

namespace onnxtune::api {

/// Small JPEGs of samples, in base 64.
class Thumbnails {
 public:
  /// Nothing for a sample that is no image. Each is made once.
  template <typename Source>
  std::optional<size_t> index_of(size_t sample, const Source& samples) {
    constexpr size_t kSide = 112;
    if (!indices_.contains(sample)) {
      indices_[sample] = samples.picture(sample).transform(
          [&](const data::Image& picture) { return add(picture, kSide); });
    }
    return indices_[sample];
  }
  size_t add(const data::Image& picture, size_t longest_side);
  const std::vector<std::string>& all() const { return all_; }

 private:
  std::map<size_t, std::optional<size_t>> indices_;
  std::vector<std::string> all_;
};

/// With its text and the names of its classes, where there are any.
results::ChangedSample changed_result(const tasks::ChangedSample& changed,
                                      const data::Example& example, const tasks::Task& task);

/// A sample, and the outputs of both sides for it.
struct AnsweredSample {
  data::Example example;
  std::optional<data::Image> picture;  ///< As the model sees it.
  Tensors reference;
  Tensors outputs;
};

/// Adds the boxes, the masks or the tagged words of both sides.
void add_answers(results::ChangedSample& result, const AnsweredSample& sample,
                 const tasks::Task& task, Thumbnails& thumbnails);

void add_texts(results::ChangedSample& result, const eval::ShownText& shown,
               const data::Example& example);

}  // namespace onnxtune::api
