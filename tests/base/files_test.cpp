#include "base/files.h"

#include <gmock/gmock.h>

#include "base/stored_array.h"
#include "support/files.h"
#include "support/models.h"
#include "support/npy.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Files, APendingFileChangesNothingUntilCommitted) {
  const TempFolder folder;
  const fs::path path = folder.path() / "a.txt";
  write_atomically(path, "old");
  {
    const PendingFile abandoned(path, "new");
  }
  EXPECT_EQ(read_text(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  PendingFile(path, "new").commit();
  EXPECT_EQ(read_text(path), "new");
}

TEST(Files, AnInputIsRecognisedThroughALink) {
  const TempFolder folder;
  const std::vector inputs{folder.path() / "model.onnx"};
  write_atomically(inputs[0], "x");
  fs::create_symlink(inputs[0], folder.path() / "link");
  EXPECT_THAT(refusal([&] { check_writable(folder.path() / "link", inputs); }),
              HasSubstr("is an input"));
  EXPECT_THAT(refusal([&] { check_writable(inputs[0] / "below", inputs); }),
              HasSubstr("not a folder"));
  EXPECT_EQ(refusal([&] { check_writable(folder.path() / "new/new/file", inputs); }), "no error");
}

TEST(Files, TextComesBackAsUtf8) {
  const TempFolder folder;
  const fs::path path = folder.path() / "a.txt";
  using namespace std::string_literals;
  for (const std::string& saved :
       {"\xef\xbb\xbfz\xc3\xa9\xf0\x9f\x98\x80"s, "\xff\xfez\0\xe9\0\x3d\xd8\0\xde"s,
        "\xfe\xff\0z\0\xe9\xd8\x3d\xde\0"s}) {
    write_atomically(path, saved);
    EXPECT_EQ(read_text(path), "z\xc3\xa9\xf0\x9f\x98\x80");
  }
}

Tensor parse(const std::string& dictionary, std::string_view data) {
  return parse_npy(Bytes::own(npy_bytes(dictionary, data)));
}

TEST(Npy, ReadsFortranOrderAndBigEndian) {
  const Tensor array = parse("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
                             std::string("\0\1\0\4\0\2\0\5\0\3\0\6", 12));
  EXPECT_THAT(array.shape(), ElementsAre(2, 3));
  EXPECT_THAT(elements<int16_t>(array), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Npy, RefusesPicklesAndFalseSizes) {
  EXPECT_THAT(refusal([] { parse("{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", "x"); }),
              HasSubstr("pickled"));
  EXPECT_THAT(
      refusal([] {
        parse("{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999, 99999999999)}", "x");
      }),
      HasSubstr("cut short"));
}

TEST(Npy, EveryTruncationIsRefused) {
  const TempFolder folder;
  write_npz(folder.path() / "a.npz", {{"x", random_tensor({4})}});
  const std::string archive(read_file(folder.path() / "a.npz").view);
  const auto read = [&] { return open_arrays(folder.path() / "a.npz").at("x").read(); };
  EXPECT_EQ(read().bytes(), random_tensor({4}).bytes());
  for (size_t size = archive.size(); size-- > 0;) {
    fs::resize_file(folder.path() / "a.npz", size);
    EXPECT_NE(refusal(read), "no error");
  }
  const std::string array = npy_bytes(random_tensor({4}));
  for (size_t size = 0; size < array.size(); ++size) {
    EXPECT_NE(refusal([&] { parse_npy(Bytes::own(array.substr(0, size))); }), "no error");
  }
}

}  // namespace
}  // namespace onnxtune::test
