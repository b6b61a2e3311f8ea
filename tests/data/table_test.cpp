#include "data/table.h"

#include <gmock/gmock.h>

#include "support/files.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> rows(std::string_view contents) {
  std::vector<std::string> joined;
  data::for_each_row(
      contents, [&](const data::TableRow& row) { joined.push_back(row.name + "=" + row.label); });
  return joined;
}

TEST(Table, ReadsListsAsPeopleSaveThem) {
  for (const char* contents : {
           "a b.jpg,1\nc.PNG,20\n",
           "a b.jpg 1\nc.PNG   20",
           "a b.jpg: 1\nc.PNG: 20\n",
           "a b.jpg\t1\r\n\r\nc.PNG\t20\r\n",
           "a b.jpg, 1\rc.PNG, 20\r",
           "\"a b.jpg\";\"1\";\n;;\n\"c.PNG\";\"20\";\n",
           "\"a b.jpg\" 1\n\"c.PNG\" 20\n",
           "# made by a script\nfile,label\na b.jpg,1\nc.PNG,20\n",
           "Validation set, March\n\nfile;class\na b.jpg;1\nc.PNG;20\n",
           "sep=;\nfile;label\na b.jpg;1\nc.PNG;20\n",
           ",path,width,label\n0,a b.jpg,640,1\n1,c.PNG,480,20\n",
           "file,width,label\n,px,\na b.jpg,640,1\nc.PNG,480,20\n",
           "Label|File\n1|a b.jpg\n20|c.PNG\n",
           "a b.jpg,1\xc2\xa0\nc.PNG,20\n\x1a",
           R"({"a b.jpg": 1, "c.PNG": "20"})",
           R"({"a b.jpg": {"box": [0, 1], "label": 1}, "c.PNG": {"class": 20}})",
           R"([["a b.jpg", 1], ["c.PNG", 20]])",
           R"([{"width": 640, "file": "a b.jpg", "label": 1}, {"label": 20, "file": "c.PNG"}])",
           "{\"file\": \"a b.jpg\", \"label\": 1}\r\n{\"file\": \"c.PNG\", \"label\": 20}",
       }) {
    EXPECT_THAT(rows(contents), ElementsAre("a b.jpg=1", "c.PNG=20")) << contents;
  }
}

TEST(Table, KeepsSeparatorsThatArePartOfNames) {
  EXPECT_THAT(rows("a,b.jpg\nc.jpg\n"), ElementsAre("a,b.jpg=", "c.jpg="));
  EXPECT_THAT(rows("\"a,\"\"b\"\".jpg\",3\n"), ElementsAre("a,\"b\".jpg=3"));
  EXPECT_THAT(rows("a.jpg tench, Tinca\nb.jpg hen\n"),
              ElementsAre("a.jpg=tench, Tinca", "b.jpg=hen"));
}

TEST(Table, ReadsLabelsWithoutFileNames) {
  EXPECT_THAT(rows("label\n3\n4\n"), ElementsAre("=3", "=4"));
  EXPECT_THAT(rows("id,label\nx1,3\nx2,4\n"), ElementsAre("x1=3", "x2=4"));
  EXPECT_THAT(rows("id,label\nx1,3\nx2,\n"), ElementsAre("x1=3", "x2="));
  EXPECT_THAT(rows(",0\n0,3\n1,4\n"), ElementsAre("0=3", "1=4"));
  EXPECT_THAT(rows("[3, null, 4]"), ElementsAre("=3", "=", "=4"));
}

TEST(Table, TellsJsonFromNamesInBrackets) {
  EXPECT_THAT(rows("[1] a.jpg,3\n"), ElementsAre("[1] a.jpg=3"));
  EXPECT_THAT(refusal([] { rows(R"({"a.jpg": 3, "b.j)"); }), testing::HasSubstr("not valid JSON"));
  for (const char* other : {R"({"a.jpg": [3, 4]})", R"({"images": [{"file": "a.jpg"}]})"})
    EXPECT_THAT(refusal([&] { rows(other); }), testing::HasSubstr("must hold file names"));
}

TEST(Table, DoesNotTakeARowNumberForAClass) {
  EXPECT_THAT(rows(",file\n0,a.jpg\n1,b.jpg\n"), ElementsAre("a.jpg=", "b.jpg="));
  EXPECT_THAT(refusal([] { rows("file,width,kind\na.jpg,640,3\n"); }),
              testing::HasSubstr("line 1: it is not clear"));
}

}  // namespace
}  // namespace onnxtune::test
