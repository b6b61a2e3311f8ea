#include "tasks/entities.h"

#include "tasks/positions.h"

namespace onnxtune::tasks {
namespace {

struct Tag {
  char place = 'O';  ///< B, I, E, S or O.
  std::string type;

  explicit Tag(const std::string& name) {
    constexpr std::string_view kPrefixes = "BIESLU";
    if (name == "O" || name.empty()) return;
    const size_t prefix = kPrefixes.find(name[0]);
    const bool has_prefix =
        prefix != std::string_view::npos && (name.size() == 1 || name[1] == '-');
    place = has_prefix ? std::string_view("BIESES")[prefix] : 'S';
    type = has_prefix ? name.substr(std::min<size_t>(2, name.size())) : name;
  }

  bool continues(const Tag& before) const {
    return (place == 'I' || place == 'E') && (before.place == 'B' || before.place == 'I') &&
           type == before.type;
  }
};

}  // namespace

std::set<Entity> entities_of(std::span<const std::string> tags) {
  std::vector<Entity> found;
  for (size_t word = 0; word < tags.size(); ++word) {
    const Tag tag(tags[word]);
    if (word > 0 && tag.continues(Tag(tags[word - 1]))) {
      found.back().last = word;
    } else if (tag.place != 'O') {
      found.push_back({tag.type, word, word});
    }
  }
  return {found.begin(), found.end()};
}

std::vector<std::string> entity_types(const Task& task) {
  std::set<std::string> types;
  for (const std::vector<std::string>* names : {&task.class_names, &task.label_tags}) {
    for (const std::string& name : *names) types.insert(Tag(name).type);
  }
  return {types.begin(), types.end()};
}

std::vector<std::string> labelled_tags(const Task& task, const data::Example& example) {
  std::vector<std::string> tags;
  for (const int64_t tag : data::field_of<int64_t>(example.truth, data::kTagsField))
    tags.push_back(task.label_tags.at(tag));
  return tags;
}

std::vector<std::string> given_tags(const Task& task, const data::Example& example,
                                    const Tensors& outputs) {
  const PositionHead head = task.positions.value_or(PositionHead());
  const std::vector<int32_t> classes = PositionScores(head, outputs.at(head.output)).classes();
  std::vector<std::string> tags;
  for (const int64_t start : data::field_of<int64_t>(example.truth, data::kWordStartsField)) {
    const int64_t tag = start >= 0 && start < std::ssize(classes) ? classes[start] : -1;
    tags.push_back(tag >= 0 && tag < std::ssize(task.class_names) ? task.class_names[tag] : "O");
  }
  return tags;
}

}  // namespace onnxtune::tasks
