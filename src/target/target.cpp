#include "target/target.h"

#include <cmath>
#include <ranges>

#include "base/embedded_files.h"
#include "base/hash.h"
#include "base/indices.h"
#include "graph/libonnx.h"

namespace onnxtune::target {
namespace {

constexpr std::string_view kTargetFormat = "onnxtune-target";
constexpr int kTargetVersion = 1;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row = indices(b.size() + 1);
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
  /// Its items if it is a list, and otherwise itself.
  std::vector<Field> one_or_more() const {
    if (json.is_array()) return list();
    std::vector<Field> items;
    items.push_back(*this);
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
      const std::vector<std::string> known(std::from_range, std::views::keys(readers));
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
  if (const auto names = graph::parameter_names(op)) return *names;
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

Allowed read_range(const Field& field) {
  Allowed range;
  field.read({{"min", [&](const Field& f) { range.min = f.number(); }},
              {"max", [&](const Field& f) { range.max = f.number(); }}});
  return range;
}

AllowedDims read_dims(const Field& field) {
  AllowedDims dims;
  for (const Field& axis : field.list()) {
    std::vector<Allowed>& ranges = dims.emplace_back();
    if (axis.json.is_null()) continue;
    for (const Field& size : axis.one_or_more()) {
      ranges.push_back(size.json.is_object() ? read_range(size)
                                             : Allowed{.min = size.whole(0), .max = size.whole(0)});
    }
    axis.require(!ranges.empty(), "null, a size, a range, or a list of sizes and ranges");
  }
  return dims;
}

std::vector<DataType> read_types(const Field& field) {
  std::vector<DataType> types;
  for (const Field& item : field.list()) {
    types.push_back(data_type_named(item.string()).value_or(DataType::kUndefined));
    item.require(types.back() != DataType::kUndefined,
                 "a type as NumPy names it, such as float32, int8 or bool");
  }
  field.require(!types.empty(), "a list of at least one type");
  return types;
}

std::vector<Chain> read_chains(const Field& field) {
  std::vector<Chain> chains;
  for (const Field& item : field.list()) {
    Chain& chain = chains.emplace_back();
    for (const Field& op : item.one_or_more()) parameters_of(chain.emplace_back(op.string()), op);
    item.require(!chain.empty(), "an operator, or a list of at least one");
  }
  return chains;
}

Allowed read_allowed(const Field& field) {
  field.require(field.json.is_structured() && !field.json.empty(),
                "a list of the values allowed, or an object with min and max");
  for (const Json& value : field.json.flatten()) {
    field.require(!value.is_string() || !parse_number<double>(trim(value.get<std::string>())),
                  "written with no quotes around numbers");
  }
  return field.json.is_array() ? Allowed{field.json} : read_range(field);
}

/// `rule` holds what the target says of all its operators.
OperatorRule read_rule(const std::string& op, const Field& field, OperatorRule rule) {
  Field::Readers readers{
      {"after", [&](const Field& f) { rule.after = read_chains(f); }},
      {"first", [&](const Field& f) { rule.first = f.flag(); }},
      {"before", [&](const Field& f) { rule.before = read_chains(f); }},
      {"last", [&](const Field& f) { rule.last = f.flag(); }},
      {"types", [&](const Field& f) { rule.types = read_types(f); }},
      {"input_dims", [&](const Field& f) { rule.input_dims = read_dims(f); }},
      {"output_dims", [&](const Field& f) { rule.output_dims = read_dims(f); }},
      {"max_outputs", [&](const Field& f) { rule.max_outputs = f.whole(1); }},
      {"limits", [&](const Field& f) { rule.limits = read_limits(f, rule.limits); }},
      {"constant_inputs", [&](const Field& f) {
         for (const Field& index : f.list()) rule.constant_inputs.push_back(index.whole(0));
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

void read_operators(const Field& field, const OperatorRule& common, Target& target) {
  field.require(field.json.is_object(), "an object");
  for (const auto& item : field.json.items()) {
    const Field rules = field.child(item.key());
    rules.require(rules.json.is_object() || (rules.json.is_array() && !rules.json.empty()),
                  "a rule such as {}, or a list of rules");
    for (const Field& rule : rules.one_or_more())
      target.operators[item.key()].push_back(read_rule(item.key(), rule, common));
  }
}

void read_scheme(const Field& field, WeightScheme& scheme) {
  const auto bits = [](const Field& f) { return static_cast<int>(f.whole(2, 8)); };
  field.read({{"bits", [&](const Field& f) { scheme.bits = bits(f); }},
              {"depthwise_bits", [&](const Field& f) { scheme.depthwise_bits = bits(f); }},
              {"pairs", [&](const Field& f) { scheme.pairs = f.flag(); }},
              {"signed", [&](const Field& f) { scheme.is_signed = f.flag(); }},
              {"symmetric", [&](const Field& f) { scheme.symmetric = f.flag(); }},
              {"per_channel", [&](const Field& f) { scheme.per_channel = f.flag(); }}});
  field.require(!scheme.pairs || (scheme.bits == 7 && scheme.is_signed),
                "signed and of 7 bits, to have 'pairs'");
}

void read_scheme(const Field& field, ActivationScheme& scheme) {
  field.read({{"signed", [&](const Field& f) { scheme.is_signed = f.flag(); }},
              {"symmetric", [&](const Field& f) { scheme.symmetric = f.flag(); }}});
}

std::vector<Format> read_formats(const Field& field) {
  std::vector<Format> formats;
  const auto add = [&](Format format) {
    if (!std::ranges::contains(formats, format)) formats.push_back(format);
  };
  for (const Field& item : field.list()) {
    const std::string name = item.string();
    if (name == "*") {
      std::ranges::for_each(quantized_formats(), add);
    } else {
      add(about("'" + item.path + "'", [&] { return from_string<Format>(name); }));
    }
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

DataType read_bias_type(const Field& field) {
  const DataType type = data_type_named(field.string()).value_or(DataType::kUndefined);
  field.require(type == DataType::kInt32 || type == DataType::kFloat, "int32 or float32");
  return type;
}

}  // namespace

std::span<const OperatorRule> Target::rules_for(const std::string& op) const {
  auto found = operators.find(op);
  if (found == operators.end()) found = operators.find("*");
  return found == operators.end() ? std::span<const OperatorRule>() : found->second;
}

bool Target::takes_everything() const {
  const auto is_open = [](const OperatorRule& rule) {
    const Limits& limits = rule.limits;
    return rule.is_plain() && rule.types.empty() && !limits.rank && !limits.channels &&
           !limits.size;
  };
  return !is_integer_only() && !static_shapes && !opset.min && !opset.max &&
         operators.contains("*") && std::ranges::all_of(operators, [&](const auto& entry) {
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
  OperatorRule common;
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
             {"tested_on", [&](const Field& f) { target.tested_on = f.string(); }},
             {"timed", [&](const Field& f) { target.timed = f.flag(); }},
             {"runs_floats", [&](const Field& f) { target.runs_floats = f.flag(); }},
             {"file_names",
              [&](const Field& f) {
                f.require(f.string() == "transformers.js", "transformers.js");
                target.web_names = true;
              }},
             {"formats", [&](const Field& f) { target.formats = read_formats(f); }},
             {"weights", [&](const Field& f) { read_scheme(f, target.weights); }},
             {"activations", [&](const Field& f) { read_scheme(f, target.activations); }},
             {"input_type", [&](const Field& f) { target.input_type = read_input_type(f); }},
             {"static_shapes", [&](const Field& f) { target.static_shapes = f.flag(); }},
             {"whole_blocks", [&](const Field& f) { target.whole_blocks = f.flag(); }},
             {"bias_type", [&](const Field& f) { target.bias_type = read_bias_type(f); }},
             {"opset", [&](const Field& f) { target.opset = read_range(f); }},
             {"types", [&](const Field& f) { common.types = read_types(f); }},
             {"limits", [&](const Field& f) { common.limits = read_limits(f, {}); }}});
  for (const char* key : {"name", "operators"}) {
    if (!json.contains(key)) throw input_error("the key '{}' is missing", key);
  }
  read_operators(file.child("operators"), common, target);
  return target;
}

Target open_target(const std::string& name) {
  for (const EmbeddedFile& file : target_files()) {
    if (file.name == (name.empty() ? kDefaultTarget : name) + ".json")
      return parse_target(std::string(file.contents));
  }
  if (!is_file(name))
    throw input_error("@target: '{}' is no file, and not one of {}", name, join(shipped_targets()));
  const std::string contents = read_text(name);
  Target target = about(name, [&] { return parse_target(contents); });
  target.file = name;
  target.hash = hash_name(hash_bytes(to_text(parse_json(contents))));
  return target;
}

}  // namespace onnxtune::target

namespace onnxtune {

std::vector<std::string> shipped_targets() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : target_files()) names.push_back(fs::path(file.name).stem());
  std::ranges::sort(names);
  return names;
}

}  // namespace onnxtune
