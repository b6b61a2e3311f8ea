#pragma once

#include <gmock/gmock.h>

#include "base/files.h"
#include "base/json.h"
#include "graph/graph.h"

namespace onnxtune::test {

struct Outcome {
  int status = -1;
  std::string out;
  std::string err;

  Json json() const { return Json::parse(out); }
};

using Arguments = std::vector<std::string>;

Arguments operator+(Arguments first, const Arguments& second);

/// Runs the built program in a folder of its own.
class Program : public testing::Test {
 protected:
  Outcome run(const Arguments& arguments) const;
  /// Expects success, and returns the --json output.
  Json result_of(const Arguments& arguments) const;
  /// Expects the status, one line on stderr that holds `cause`, and no new model anywhere.
  void expect_error(const Arguments& arguments, int status, const std::string& cause) const;

  fs::path at(const std::string& name) const { return folder_.path() / name; }
  std::string contents(const std::string& name) const {
    return std::string(read_file(at(name)).view);
  }
  /// Writes model.onnx and x.npy.
  void save(const graph::Model& model, const Tensor& samples) const;

  static fs::path example(const std::string& name);
  /// Empty if the shared material is not beside the checkout.
  static fs::path shared();

 private:
  size_t model_files() const;

  TempFolder folder_;
  TempFolder streams_;
};

}  // namespace onnxtune::test
