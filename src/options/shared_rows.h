#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "options/table.h"

// The rows that several commands have, so that an option means the same in each.

namespace onnxtune::options {

/// A table while it is being filled.
struct Rows {
  OptionTable table;
  std::string group = "Options";  ///< Of the rows that follow.

  Option& add(std::string id, OptionField field, std::string example, std::string help,
              Replay replay = Replay::kOther);
  /// A positional argument, which has no flag.
  Option& add_argument(std::string id, OptionField field, std::string name, std::string help);
  void add_switch(std::string id, bool& on, std::string help, Replay replay = Replay::kOther);
};

/// "a, b and c", for help.
std::string spoken_list(Words names, std::string_view conjunction);

void add_model(Rows& rows, std::filesystem::path& model);
/// With the option to overwrite it.
void add_output(Rows& rows, std::filesystem::path& output, bool& overwrite, std::string example,
                std::string help);
void add_overwrite(Rows& rows, bool& overwrite);
void add_target(Rows& rows, std::string& name);
void add_interface(Rows& rows, InterfaceOptions& interface);
/// What both `tune` and `quantize` need to write a model.
void add_conversion(Rows& rows, TargetOptions& target, KeepFloat& keep, InterfaceOptions& interface,
                    bool& external_data);
void add_budget(Rows& rows, Budget& budget);
void add_confidence(Rows& rows, std::optional<double>& confidence, const std::string& help);

/// Each of these four has the rows of the one before it.
void add_source(Rows& rows, DataSource& source);
void add_samples(Rows& rows, DataOptions& data);
void add_labelled_samples(Rows& rows, DataOptions& data);
void add_calibration_samples(Rows& rows, DataOptions& data);
void add_images(Rows& rows, ImageOptions& images);
void add_text(Rows& rows, TextOptions& options);
/// Of images and of text.
void add_processing(Rows& rows, DataOptions& data);
void add_task(Rows& rows, TaskOptions& task);

/// With `several`, the engine may be given more than once, and goes there.
void add_engine(Rows& rows, CommonOptions& common, std::vector<std::string>* several = nullptr);
/// The engine, the threads and the seed.
void add_running(Rows& rows, CommonOptions& common, std::vector<std::string>* several = nullptr);
void add_no_mpi(Rows& rows, Invocation& invocation);
void add_printing(Rows& rows, Invocation& invocation);

OptionField seconds_field(std::optional<double>& seconds);

}  // namespace onnxtune::options
