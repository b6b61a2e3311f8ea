#include "python/bridge.h"

#include <algorithm>

#include "api/source_model.h"
#include "data/listing.h"
#include "options/commands.h"
#include "options/table.h"
#include "report/json/result_json.h"

namespace onnxtune::python {
namespace {

using options::Invocation;

void set_options(const options::OptionTable& table, const Call& call) {
  for (const auto& [id, word] : call.words) {
    const auto option = std::ranges::find(table, id, &options::Option::id);
    if (option == table.end()) continue;
    // NOLINTNEXTLINE(modernize-type-traits): it takes the member for a trait.
    about(OptionId(id), [&] { option->field.set(word); });
  }
}

void set_sources(DataOptions& data, const Call& call) {
  for (const auto& [id, source] : call.sources) {
    (id == "data"           ? data.source
     : id == "holdout-data" ? data.holdout_data
                            : data.calibration_data) = source;
  }
}

template <typename Options>
Options options_of(const Call& call, Invocation& invocation) {
  Options given;
  given.common = call.common;
  set_options(option_table(given, invocation), call);
  if constexpr (requires { given.data; }) set_sources(given.data, call);
  if constexpr (requires { given.budget; }) given.budget.own_score = call.score;
  if constexpr (requires { given.models; }) given.models = compared_models(invocation);
  if constexpr (std::is_same_v<Options, RunOptions>) {
    set_sources(given.feed.data, call);
    given.on_outputs = call.on_outputs;
  }
  return given;
}

Json describe_options(const options::OptionTable& table) {
  constexpr std::array kKinds{"switch", "text", "number", "share", "seconds", "path", "name"};
  Json rows = Json::array();
  for (const options::Option& option : table) {
    const options::OptionField& field = option.field;
    rows.push_back({{"id", option.id},
                    {"kind", field.is_whole ? "count" : kKinds.at(std::to_underlying(field.kind))},
                    {"help", option.help},
                    {"group", option.group},
                    {"choices", field.choices},
                    {"is_argument", !option.argument.empty()},
                    {"is_list", field.is_list},
                    {"repeats", field.repeats},
                    {"fallback", option.fallback}});
  }
  return rows;
}

struct Function {
  std::string_view name;
  std::function<Result(const Call&)> perform;
  /// Adds the types of its result to those that it is given.
  std::function<Json(Json&)> describe;
};

/// `work` takes the options, and if it wishes the invocation.
template <typename Options, typename Found, typename Work>
Function function(std::string_view name, Work work, std::string_view description = {}) {
  const auto run = [work](const Call& call) {
    Invocation invocation;
    auto given = options_of<Options>(call, invocation);
    if constexpr (std::is_invocable_v<Work, Options&>) {
      return Result(static_cast<Result&&>(work(given)));
    } else {
      return Result(static_cast<Result&&>(work(given, invocation)));
    }
  };
  const auto describe_one = [=](Json& types) -> Json {
    Options any;
    Invocation invocation;
    return {{"description", description.empty() ? options::help_of(name).description : description},
            {"options", describe_options(option_table(any, invocation))},
            {"result", reporting::describe_result<Found>(types)}};
  };
  return {name, run, describe_one};
}

TuneResult tune_one(TuneOptions& given, const Invocation& invocation) {
  given.model = invocation.models.at(0);
  if (!is_one_model(given.model))
    throw input_error("{}: is a folder of models; call tune_all()", given.model.string());
  return tune(given);
}

TuneAllResult tune_each(const TuneOptions& given, const Invocation& invocation) {
  return tune_all(invocation.models, given);
}

std::vector<Function> functions() {
  return {function<TuneOptions, TuneResult>("tune", tune_one),
          function<TuneOptions, TuneAllResult>("tune_all", tune_each,
                                               "Tune each model in a sub-folder of the output"),
          function<QuantizeOptions, QuantizeResult>("quantize", quantize),
          function<ConvertOptions, ConvertResult>(
              "convert", [](const ConvertOptions& given) { return convert(given); }),
          function<InspectOptions, InspectResult>("inspect", inspect),
          function<ReportOptions, ReportResult>("report", report),
          function<RunOptions, RunResult>("run", run),
          function<EvalOptions, EvalResult>("eval", evaluate),
          function<DiffOptions, DiffResult>("diff", diff),
          function<MutateOptions, MutateResult>("mutate", mutate),
          function<CompatOptions, CompatResult>("compat", compat)};
}

std::string as_keyword(std::string_view id) {
  if (id == "json") return "the result's json";
  std::string keyword(id);
  std::ranges::replace(keyword, '-', '_');
  return keyword + (id == "for" ? "_=" : "=");
}

}  // namespace

void start(const std::filesystem::path& interpreter) {
  set_option_spelling(as_keyword);
  engine::set_default_python(interpreter);
}

std::string describe() {
  Json types = Json::object();
  Json described = Json::object();
  for (const Function& one : functions()) described[one.name] = one.describe(types);
  ComparedModel any;
  return Json{{"version", version()},
              {"functions", described},
              {"model_options", describe_options(options::option_table(any))},
              {"types", types}}
      .dump();
}

Result perform(const Call& call) {
  const std::vector<Function> all = functions();
  return all.at(std::ranges::find(all, call.command, &Function::name) - all.begin()).perform(call);
}

std::string inputs_of(const Call& call) {
  Invocation invocation;
  const auto given = options_of<EvalOptions>(call, invocation);
  const ComparedModel& first = given.models.at(0);
  // The call itself will warn.
  exec::Context context(
      {.on_progress = call.common.on_progress, .should_stop = call.common.should_stop});
  const InterfaceOptions& interface =
      first.interface.shapes.empty() ? given.interface : first.interface;
  Json inputs = Json::array();
  std::vector<ValueInfo> taken;
  try {
    taken =
        api::SourceModel::of_any_kind(first.path, {.shapes = interface.shapes}, context).inputs();
  } catch (const exec::Stopped&) {
    return to_text(inputs);
  }
  for (const ValueInfo& input : taken) {
    Json shape = input.dims ? Json::array() : Json();
    for (const Dim& dim : input.dims.value_or(std::vector<Dim>()))
      shape.push_back(dim.fixed() ? Json(dim.size) : Json(dim.symbol));
    inputs.push_back({{"name", input.name}, {"type", to_string(input.type)}, {"shape", shape}});
  }
  return to_text(inputs);
}

std::vector<size_t> subset(size_t total, size_t count, uint64_t seed) {
  return data::choose_subset(total, count, seed);
}

}  // namespace onnxtune::python
