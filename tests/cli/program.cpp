#include "cli/program.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "graph/save.h"
#include "support/files.h"

namespace onnxtune::test {

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Outcome Program::run(const Arguments& arguments) const {
  Arguments words = Arguments{ONNXTUNE_PROGRAM} + arguments;
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const fs::path out = streams_.path() / "out";
  const fs::path err = streams_.path() / "err";

  const pid_t child = fork();
  if (child == 0) {
    dup2(creat(out.c_str(), 0600), STDOUT_FILENO);
    dup2(creat(err.c_str(), 0600), STDERR_FILENO);
    if (chdir(folder_.path().c_str()) == 0) execv(argv[0], argv.data());
    _exit(127);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_text(out), read_text(err)};
}

Json Program::result_of(const Arguments& arguments) const {
  const Outcome outcome = run(arguments + Arguments{"--json"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.json();
}

size_t Program::model_files() const {
  return std::ranges::count_if(
      fs::recursive_directory_iterator(folder_.path()), [](const auto& entry) {
        return entry.path().extension() == ".onnx" || entry.path().extension() == ".partial";
      });
}

void Program::expect_error(const Arguments& arguments, int status, const std::string& cause) const {
  SCOPED_TRACE(join(arguments, " "));
  const size_t before = model_files();
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, status);
  EXPECT_THAT(outcome.err,
              testing::AllOf(testing::StartsWith("error: "), testing::HasSubstr(cause)));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(model_files(), before);
}

void Program::save(const graph::Model& model, const Tensor& samples) const {
  write_atomically(at("model.onnx"), serialize(model));
  write_atomically(at("x.npy"), npy_bytes(samples));
}

fs::path Program::example(const std::string& name) {
  return fs::path(ONNXTUNE_ROOT) / "examples/fashion-mnist" / name;
}

fs::path Program::shared() {
  const fs::path folder = fs::path(ONNXTUNE_ROOT).parent_path() / "shared";
  return is_folder(folder / "models") ? folder : fs::path();
}

}  // namespace onnxtune::test
