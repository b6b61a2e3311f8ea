#pragma once

#include "api/convert/converted_files.h"
#include "base/ledger.h"

namespace onnxtune::api {

/// Where `convert` puts a result: a file or a model folder; or beside that, if it does not agree.
class ConvertOutput {
 public:
  /// Throws InputError if it cannot be written, or would replace one of `inputs` or a file that
  /// onnxtune did not write.
  ConvertOutput(const fs::path& path, bool overwrite, std::vector<fs::path> inputs);

  /// ONNX or .tflite.
  static SourceKind kind_of(const fs::path& path);
  /// Empty for a model folder.
  const fs::path& file_name() const { return file_name_; }
  /// A folder that exists, from which files can be moved here.
  fs::path staging_parent() const;

  /// Both return the place of the model's file or folder.
  fs::path commit(const ConvertedFiles& files, exec::Warnings& warnings) const;
  /// Into NAME.rejected/, or with `by_converter` into a folder there.
  fs::path keep_aside(const ConvertedFiles& files, bool by_converter) const;

 private:
  fs::path install(const ConvertedFiles& files, const fs::path& folder) const;

  fs::path path_;
  fs::path file_name_;
  fs::path folder_;
  bool overwrite_;
  std::vector<fs::path> inputs_;
};

}  // namespace onnxtune::api
