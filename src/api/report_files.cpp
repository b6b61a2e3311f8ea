#include "api/report_files.h"

#include <algorithm>

#include "base/error.h"
#include "report/style.h"

namespace onnxtune {

bool has_foreign_page(const fs::path& folder) {
  return is_file(folder / kPageFile) && !is_our_page(read_file(folder / kPageFile).view);
}

std::vector<fs::path> old_figures(const fs::path& folder) {
  std::vector<fs::path> figures;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder / kFiguresFolder, ignored)) {
    if (is_figure_name(entry.path().filename())) figures.push_back(entry.path());
  }
  return figures;
}

void write_report(const fs::path& folder, const Files& files) {
  if (has_foreign_page(folder))
    throw input_error("{}: is not a report of onnxtune; choose another -o",
                      (folder / kPageFile).string());
  for (const auto& [name, contents] : files) check_writable(folder / name, {});
  std::vector<fs::path> stale = old_figures(folder);
  for (const auto& [name, contents] : files) {
    write_atomically(folder / name, contents);
    std::erase(stale, folder / name);
  }
  std::error_code ignored;
  for (const fs::path& file : stale) fs::remove(file, ignored);
}

std::vector<std::string> distinct_names(std::span<const fs::path> paths) {
  std::vector<std::string> names;
  std::vector<fs::path> above;
  for (const fs::path& path : paths) {
    names.push_back(path.stem());
    above.push_back(fs::absolute(path).lexically_normal().parent_path());
  }
  for (int depth = 0; depth < 4; ++depth) {
    const std::vector<std::string> before = names;
    for (size_t i = 0; i < names.size(); ++i) {
      bool helps = false;
      for (size_t j = 0; j < names.size(); ++j)
        helps =
            helps || (before[j] == before[i] && paths[j].parent_path() != paths[i].parent_path());
      if (!helps || !above[i].has_filename()) continue;
      names[i] = text("{}-{}", above[i].filename().string(), names[i]);
      above[i] = above[i].parent_path();
    }
  }
  std::vector<std::string> taken{kPageFile, kFiguresFolder, "summary.csv"};
  for (std::string& name : names) {
    const std::string base = name.empty() || name.starts_with('.') ? "_" + name : name;
    name = base;
    for (int i = 2; std::ranges::contains(taken, name); ++i) name = text("{}-{}", base, i);
    taken.push_back(name);
  }
  return names;
}

}  // namespace onnxtune
