#include "base/stored_array.h"

#include <fcntl.h>
#include <zip.h>

#include "base/indices.h"

namespace onnxtune::inline base {
namespace {

constexpr size_t kBlockSize = size_t{1} << 20U;
/// A larger selection of rows is unpacked to a temporary file.
constexpr size_t kMaxGathered = size_t{64} << 20U;
constexpr size_t kMaxReadWhole = size_t{8} << 30U;
/// Deflate cannot expand further than this, so a larger claim is damage.
constexpr size_t kMaxInflation = 1040;

using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

ZipArchive open_zip(const fs::path& path) {
  ZipArchive archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), &zip_discard);
  if (!archive) throw input_error("{}: is not a whole .npz archive", path.string());
  return archive;
}

std::shared_ptr<const Descriptor> open_to_read(const fs::path& path) {
  if (!is_file(path)) read_file(path);  // It throws, and says what the path is instead.
  auto file = std::make_shared<const Descriptor>(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file->get() < 0) throw input_error("{}: {}", path.string(), system_error_text());
  return file;
}

size_t size_on_disk(const fs::path& path) {
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

std::string first_bytes(const fs::path& path) {
  std::string bytes(8, '\0');
  return open_to_read(path)->read_at(0, bytes) ? bytes : "";
}

}  // namespace

/// The bytes of a .npy file, on its own or in an archive. It only reads forwards.
class StoredArray::Stream {
 public:
  Stream(const fs::path& path, std::optional<size_t> member) : name_(path.string()) {
    if (!member) {
      file_ = open_to_read(path);
      size_ = size_on_disk(path);
      return;
    }
    archive_ = open_zip(path);
    entry_.reset(zip_fopen_index(archive_.get(), *member, 0));
    zip_stat_t status;
    if (!entry_ || zip_stat_index(archive_.get(), *member, 0, &status) != 0 ||
        status.size / kMaxInflation > size_on_disk(path))
      throw input_error("{}: is damaged", name_);
    name_ += text(": array '{}'", fs::path(status.name).replace_extension().string());
    size_ = status.size;
  }

  const std::string& name() const { return name_; }
  size_t size() const { return size_; }

  void append(size_t offset, size_t count, std::string& out) {
    for (const size_t end = offset + count; offset < end;) {
      while (offset >= start_ + block_.size()) next_block();
      const std::string_view part = std::string_view(block_).substr(offset - start_, end - offset);
      out += part;
      offset += part.size();
    }
  }

  /// Compares an archive's checksum, which libzip does at the end of the stream.
  void verify() {
    if (!entry_) return;
    while (start_ + block_.size() < size_) next_block();
    char extra = 0;
    if (zip_fread(entry_.get(), &extra, 1) != 0) throw cut_short();
  }

 private:
  InputError cut_short() const { return input_error("{}: is damaged or cut short", name_); }

  /// Blocks start small, since often only the header is wanted.
  void next_block() {
    start_ += block_.size();
    block_.resize(std::min(std::clamp<size_t>(start_, 512, kBlockSize), size_ - start_));
    const bool filled =
        entry_ ? zip_fread(entry_.get(), block_.data(), block_.size()) == std::ssize(block_)
               : file_->read_at(start_, block_);
    if (!filled || block_.empty()) throw cut_short();
  }

  std::string name_;
  std::shared_ptr<const Descriptor> file_;
  ZipArchive archive_{nullptr, &zip_discard};
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry_{nullptr, &zip_fclose};
  size_t size_ = 0;
  size_t start_ = 0;  ///< Of the block.
  std::string block_;
};

StoredArray::StoredArray(fs::path path, std::optional<size_t> member)
    : path_(std::move(path)), member_(member) {
  constexpr size_t kMaxHeader = size_t{16} << 10U;  // NumPy itself reads at most 10,000 bytes.
  Stream stream(path_, member_);
  std::string start;
  stream.append(0, std::min(kMaxHeader, stream.size()), start);
  about(stream.name(), [&] {
    header_ = parse_npy_header(start);
    // Objects in an archive do no harm, such as file names saved beside the data.
    if (!member_ || type() != DataType::kUndefined)
      data_size_ = npy_data_size(header_, stream.size());
  });
}

Tensor StoredArray::read() const {
  Stream stream(path_, member_);
  if (data_size_ > kMaxReadWhole)
    throw input_error("{}: holds more than 8 GiB, the limit for one sample", stream.name());
  std::string bytes;
  bytes.reserve(data_size_);
  stream.append(header_.data_offset, data_size_, bytes);
  stream.verify();
  return decode_npy(header_, Bytes::own(std::move(bytes)));
}

Tensor StoredArray::decode_rows(size_t count, std::string bytes) const {
  NpyHeader part = header_;
  part.shape[0] = static_cast<int64_t>(count);
  return decode_npy(part, Bytes::own(std::move(bytes)));
}

Tensor StoredArray::gather(Stream& stream, std::span<const size_t> rows) const {
  // In Fortran order, a row has one element in each column.
  const size_t piece = header_.fortran_order ? header_.width : row_size();
  std::string bytes;
  bytes.reserve(rows.size() * row_size());
  for (size_t column = 0; column < data_size_; column += this->rows() * piece) {
    for (const size_t row : rows)
      stream.append(header_.data_offset + column + row * piece, piece, bytes);
  }
  return decode_rows(rows.size(), std::move(bytes));
}

Tensor StoredArray::head(size_t count) const {
  Stream stream(path_, member_);
  return gather(stream, indices(std::min(count, rows())));
}

StoredArray::RowReader StoredArray::read_from(std::shared_ptr<const Descriptor> file,
                                              std::vector<size_t> offsets) const {
  return [array = *this, file = std::move(file), offsets = std::move(offsets)](size_t place) {
    std::string bytes(array.row_size(), '\0');
    if (!file->read_at(offsets[place], bytes))
      throw input_error("{}: can no longer be read", array.path_.string());
    return array.decode_rows(1, std::move(bytes));
  };
}

StoredArray::RowReader StoredArray::select(std::span<const size_t> rows) const {
  std::vector<size_t> offsets;
  if (!member_ && !header_.fortran_order) {
    for (const size_t row : rows) offsets.push_back(header_.data_offset + row * row_size());
    return read_from(open_to_read(path_), std::move(offsets));
  }
  Stream stream(path_, member_);
  const bool fits = rows.size() * row_size() <= kMaxGathered && type() != DataType::kString;
  if (fits || header_.fortran_order) {
    const Tensor gathered = gather(stream, rows);
    stream.verify();
    return [gathered](size_t place) { return gathered.rows(place, 1); };
  }
  std::unique_ptr<Descriptor> spill = unnamed_file();
  for (const size_t row : rows) {
    std::string bytes;
    stream.append(header_.data_offset + row * row_size(), row_size(), bytes);
    offsets.push_back(offsets.size() * row_size());
    if (!spill->write_at(offsets.back(), bytes)) {
      throw input_error("{}: cannot be unpacked: {}; set TMPDIR, or use @samples", stream.name(),
                        system_error_text());
    }
  }
  stream.verify();
  return read_from(std::move(spill), std::move(offsets));
}

void StoredArray::for_each_block(const std::function<bool(const Tensor&)>& take) const {
  if (header_.fortran_order) {
    take(read());
    return;
  }
  Stream stream(path_, member_);
  const size_t step = std::max<size_t>(1, kBlockSize / 16 / std::max<size_t>(1, row_size()));
  for (size_t row = 0; row < rows(); row += step) {
    const size_t count = std::min(step, rows() - row);
    std::string bytes;
    stream.append(header_.data_offset + row * row_size(), count * row_size(), bytes);
    if (!take(decode_rows(count, std::move(bytes)))) return;
  }
  stream.verify();
}

std::map<std::string, StoredArray> open_arrays(const fs::path& path) {
  if (!looks_like_npz(first_bytes(path))) return {{path.stem(), StoredArray(path, std::nullopt)}};
  const ZipArchive archive = open_zip(path);
  std::map<std::string, StoredArray> arrays;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* stored = zip_get_name(archive.get(), index, ZIP_FL_ENC_RAW);
    if (stored == nullptr) throw input_error("{}: is damaged", path.string());
    const std::string name = stored;
    if (name.ends_with(".npy"))
      arrays.insert_or_assign(name.substr(0, name.size() - 4), StoredArray(path, index));
  }
  if (arrays.empty()) {
    throw input_error("{}: holds no NumPy arrays; if it is a zip of images, unpack it",
                      path.string());
  }
  return arrays;
}

bool is_array_file(const fs::path& path) {
  const std::string start = first_bytes(path);
  return looks_like_npy(start) || looks_like_npz(start);
}

}  // namespace onnxtune::inline base
