#include "target/target.h"

#include <cmath>
#include <numeric>

#include "base/embedded_files.h"
#include "base/hash.h"
#include "graph/libonnx.h"

namespace onnxtune {
namespace {

constexpr std::string_view kTargetFormat = "onnxtune-target";
constexpr int kTargetVersion = 1;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best =
          std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter == b[j] ? 0 : 1)});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

/// A value of the file, and the keys that lead to it.
struct Field {
  const Json& json;
  std::string path;

  void require(bool holds, std::string_view what) const {
    if (!holds)
      throw input_error("{} must be {}", path.empty() ? "the file" : "'" + path + "'", what);
  }
  Field child(const std::string& key) const {
    return {json.at(key), path.empty() ? key : text("{}.{}", path, key)};
  }
  std::vector<Field> list() const {
    require(json.is_array(), "a list");
    std::vector<Field> items;
    for (const Json& item : json) items.push_back({item, text("{}[{}]", path, items.size())});
    return items;
  }
  std::string string() const {
    require(json.is_string(), "text");
    return json;
  }
  bool flag() const {
    require(json.is_boolean(), "true or false");
    return json;
  }
  double number() const {
    require(json.is_number(), "a number");
    return json;
  }
  int64_t whole(int64_t least, int64_t most = INT32_MAX) const {
    require(json.is_number() && json >= least && json <= most && std::trunc(number()) == number(),
            text("a whole number from {}{}", least, most == INT32_MAX ? "" : text(" to {}", most)));
    return json;
  }

  using Readers = std::map<std::string, std::function<void(const Field&)>>;
  /// Each key of an object goes to its reader.
  void read(const Readers& readers) const {
    require(json.is_object(), "an object");
    for (const auto& item : json.items()) {
      const Field field = child(item.key());
      if (const auto reader = readers.find(item.key()); reader != readers.end()) {
        reader->second(field);
        continue;
      }
      std::vector<std::string> known;
      for (const auto& [key, reader] : readers) known.push_back(key);
      const auto distance = [&](const std::string& key) {
        return edit_distance(lower_case(item.key()), lower_case(key));
      };
      const std::string nearest = std::ranges::min(known, {}, distance);
      throw input_error("the key '{}' is not known; {}", field.path,
                        distance(nearest) <= 2 && nearest.size() > 2
                            ? text("did you mean '{}'?", nearest)
                            : "there are " + join(known));
    }
  }
};

/// The names that its rules may use.
std::set<std::string> parameters_of(const std::string& op, const Field& field) {
  if (const auto names = parameter_names(op)) return *names;
  if (op == "*" || op.contains('.')) return {};
  throw input_error("'{}' in '{}' is no ONNX operator; write any other as DOMAIN.NAME", op,
                    field.path);
}

Limits read_limits(const Field& field, Limits limits) {
  field.read({{"rank", [&](const Field& f) { limits.rank = f.whole(0); }},
              {"channels", [&](const Field& f) { limits.channels = f.whole(1); }},
              {"size", [&](const Field& f) { limits.size = f.whole(1); }}});
  return limits;
}

Allowed read_allowed(const Field& field) {
  field.require(field.json.is_structured() && !field.json.empty(),
                "a list of the values allowed, or an object with min and max");
  for (const Json& value : field.json.flatten()) {
    field.require(!value.is_string() || !parse_number<double>(trim(value.get<std::string>())),
                  "written with no quotes around numbers");
  }
  if (field.json.is_array()) return {field.json};
  Allowed range;
  field.read({{"min", [&](const Field& f) { range.min = f.number(); }},
              {"max", [&](const Field& f) { range.max = f.number(); }}});
  return range;
}

OperatorRule read_rule(const std::string& op, const Field& field, const Limits& limits) {
  OperatorRule rule{.limits = limits};
  const auto operators = [](const Field& list) {
    std::vector<std::string> names;
    for (const Field& item : list.list()) parameters_of(names.emplace_back(item.string()), item);
    return names;
  };
  Field::Readers readers{{"after", [&](const Field& f) { rule.after = operators(f); }},
                         {"first", [&](const Field& f) { rule.first = f.flag(); }},
                         {"before", [&](const Field& f) { rule.before = operators(f); }},
                         {"limits", [&](const Field& f) { rule.limits = read_limits(f, limits); }},
                         {"constant_inputs", [&](const Field& f) {
                            for (const Field& index : f.list())
                              rule.constant_inputs.push_back(index.whole(0));
                          }}};
  std::set<std::string> names = parameters_of(op, field);
  // What another domain's operator has, we cannot know.
  for (const auto& item : field.json.items()) {
    if (op.contains('.')) names.insert(item.key());
  }
  for (const std::string& name : names)
    readers.emplace(name,
                    [&](const Field& f) { rule.parameters.emplace_back(name, read_allowed(f)); });
  field.read(readers);
  return rule;
}

void read_operators(const Field& field, const Limits& limits, Target& target) {
  field.require(field.json.is_object(), "an object");
  for (const auto& item : field.json.items()) {
    const Field rules = field.child(item.key());
    rules.require(rules.json.is_object() || (rules.json.is_array() && !rules.json.empty()),
                  "a rule such as {}, or a list of rules");
    for (const Field& rule : rules.json.is_array() ? rules.list() : std::vector{rules})
      target.operators[item.key()].push_back(read_rule(item.key(), rule, limits));
  }
}

void read_scheme(const Field& field, WeightScheme& scheme) {
  const auto bits = [](const Field& f) { return static_cast<int>(f.whole(2, 8)); };
  field.read({{"bits", [&](const Field& f) { scheme.bits = bits(f); }},
              {"depthwise_bits", [&](const Field& f) { scheme.depthwise_bits = bits(f); }},
              {"signed", [&](const Field& f) { scheme.is_signed = f.flag(); }},
              {"symmetric", [&](const Field& f) { scheme.symmetric = f.flag(); }},
              {"per_channel", [&](const Field& f) { scheme.per_channel = f.flag(); }}});
}

void read_scheme(const Field& field, ActivationScheme& scheme) {
  field.read({{"signed", [&](const Field& f) { scheme.is_signed = f.flag(); }},
              {"symmetric", [&](const Field& f) { scheme.symmetric = f.flag(); }}});
}

std::vector<Format> read_formats(const Field& field) {
  std::vector<Format> formats;
  for (const Field& item : field.list()) {
    const std::string name = item.string();
    const Format format = about("'" + item.path + "'", [&] { return from_string<Format>(name); });
    if (!std::ranges::contains(formats, format)) formats.push_back(format);
  }
  field.require(!formats.empty(), "a list of at least one format");
  return formats;
}

DataType read_input_type(const Field& field) {
  const DataType type = data_type_named(field.string()).value_or(DataType::kUndefined);
  field.require(type == DataType::kFloat || type == DataType::kUint8 || type == DataType::kInt8,
                "float32, uint8 or int8");
  return type;
}

}  // namespace

bool Target::takes_everything() const {
  const auto is_open = [](const OperatorRule& rule) {
    const Limits& limits = rule.limits;
    return rule.parameters.empty() && rule.after.empty() && rule.before.empty() &&
           rule.constant_inputs.empty() && !rule.first && !limits.rank && !limits.channels &&
           !limits.size;
  };
  return !is_integer_only() && !static_shapes && operators.contains("*") &&
         std::ranges::all_of(operators, [&](const auto& entry) {
           return std::ranges::any_of(entry.second, is_open);
         });
}

Target parse_target(const std::string& contents) {
  const Json json = parse_json(contents, RepeatedKeys::kRefused);
  const Field file{json};
  file.require(json.is_object(), "a JSON object");
  Json header = new_document(kTargetFormat, kTargetVersion);
  for (const char* key : {"format", "format_version"}) header[key] = json.value(key, header[key]);
  checked_document(header, kTargetFormat, kTargetVersion);

  Target target;
  Limits limits;
  const auto elsewhere = [](const Field&) {};
  file.read({{"format", elsewhere},
             {"format_version", elsewhere},
             {"operators", elsewhere},
             {"name", [&](const Field& f) { target.name = f.string(); }},
             {"description", [&](const Field& f) { target.description = f.string(); }},
             {"sources",
              [&](const Field& f) {
                for (const Field& source : f.list()) target.sources.push_back(source.string());
              }},
             {"tested", [&](const Field& f) { target.tested = f.flag(); }},
             {"formats", [&](const Field& f) { target.formats = read_formats(f); }},
             {"weights", [&](const Field& f) { read_scheme(f, target.weights); }},
             {"activations", [&](const Field& f) { read_scheme(f, target.activations); }},
             {"input_type", [&](const Field& f) { target.input_type = read_input_type(f); }},
             {"static_shapes", [&](const Field& f) { target.static_shapes = f.flag(); }},
             {"whole_blocks", [&](const Field& f) { target.whole_blocks = f.flag(); }},
             {"limits", [&](const Field& f) { limits = read_limits(f, {}); }}});
  for (const char* key : {"name", "operators"}) {
    if (!json.contains(key)) throw input_error("the key '{}' is missing", key);
  }
  read_operators(file.child("operators"), limits, target);
  return target;
}

std::vector<std::string> shipped_targets() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : target_files()) names.push_back(fs::path(file.name).stem());
  std::ranges::sort(names);
  return names;
}

Target open_target(const std::string& name) {
  for (const EmbeddedFile& file : target_files()) {
    if (file.name == (name.empty() ? kDefaultTarget : name) + ".json")
      return parse_target(std::string(file.contents));
  }
  if (!is_file(name))
    throw input_error("--target: '{}' is no file, and not one of {}", name,
                      join(shipped_targets()));
  const std::string contents = read_text(name);
  Target target = about(name, [&] { return parse_target(contents); });
  target.file = name;
  target.hash = hash_name(hash_bytes(to_text(parse_json(contents))));
  return target;
}

}  // namespace onnxtune
