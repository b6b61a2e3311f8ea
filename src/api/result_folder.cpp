#include "api/result_folder.h"

#include "api/report_files.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::api {

ResultFolder::ResultFolder(Request request, exec::Context& context)
    : deadline_(&context.executor.deadline()), folder_(std::move(request)) {
  if (const Json& stored = folder_.stored(); !stored.is_null()) {
    check_same(stored.value("identity", Json()), "a run");
    for (const Json& name : stored.value("files", Json())) {
      if (name.is_string() && is_file(folder_.request().path / name.get<std::string>()))
        earlier_.emplace(name.get<std::string>());
    }
  }
  folder_.ledger().check(folder_.request().record.file);
  for (const fs::path& name : earlier_) check_free(name);
  const auto check_unfinished = [&](const Json& subject) {
    if (subject.contains("identity")) check_same(subject.at("identity"), "an unfinished run");
  };
  folder_.start_journal({{"identity", folder_.request().identity}, {"onnxtune", version()}},
                        check_unfinished, context);
}

ResultFolder::~ResultFolder() {
  if (std::uncaught_exceptions() > 0 && deadline_->stop_reason() == exec::StopReason::kNone)
    folder_.abandon();
}

void ResultFolder::check_same(const Json& identity, std::string_view kind) const {
  for (const auto& part : folder_.request().identity.items()) {
    if (!identity.contains(part.key()) || identity.at(part.key()) != part.value())
      folder_.refuse(text("{} with other {}", kind, part.key()));
  }
}

void ResultFolder::check_free(const fs::path& name) const {
  check_writable(folder_.request().path / name, folder_.request().inputs, folder_.request().option);
  folder_.ledger().check(name);
  if (name == reporting::kPageFile) folder_.refuse_foreign_page();
}

void ResultFolder::stage(FolderResult& result, const reporting::Files& files) const {
  for (const auto& [name, contents] : files) write_atomically(staging() / name, contents);
  std::error_code error;
  std::vector<fs::path>& names = result.files;
  for (const auto& entry : fs::recursive_directory_iterator(staging(), error)) {
    if (is_file(entry.path())) names.push_back(entry.path().lexically_relative(staging()));
  }
  std::ranges::sort(names);
  for (const fs::path& name : names) check_free(name);
  result.identity = to_text(folder_.request().identity);
}

void ResultFolder::install(const FolderResult& result) {
  write_atomically(staging() / folder_.request().record.file, result.json);
  folder_.install(result.files, {std::from_range, earlier_});
}

}  // namespace onnxtune::api
