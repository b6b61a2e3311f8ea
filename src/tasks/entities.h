#pragma once

#include "tasks/task.h"

namespace onnxtune::tasks {

/// Words `first` to `last`, both included.
struct Entity {
  std::string type;
  size_t first = 0;
  size_t last = 0;

  auto operator<=>(const Entity&) const = default;
};

/// As conlleval and seqeval read IOB1, IOB2, BIOES and BILOU. A tag that has no such prefix, as a
/// part of speech has not, is an entity of one word.
std::set<Entity> entities_of(std::span<const std::string> tags);
/// Of the model's tags and the labels', sorted.
std::vector<std::string> entity_types(const Task& task);

/// The tag that the labels give each word; empty if they give none.
std::vector<std::string> labelled_tags(const Task& task, const data::Example& example);
/// That of each word's first token. A word that was cut off has "O". The task must have tokens.
std::vector<std::string> given_tags(const Task& task, const data::Example& example,
                                    const Tensors& outputs);

}  // namespace onnxtune::tasks
