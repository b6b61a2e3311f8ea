#include "data/table.h"

#include <gmock/gmock.h>

#include "support/files.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> rows(std::string_view contents) {
  std::vector<std::string> joined;
  for (const TableRow& row : parse_table(contents)) joined.push_back(row.name + "=" + row.label);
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
           "Label|File\n1|a b.jpg\n20|c.PNG\n",
           "a b.jpg,1\xc2\xa0\nc.PNG,20\n\x1a",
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
}

TEST(Table, DoesNotTakeARowNumberForAClass) {
  EXPECT_THAT(rows(",file\n0,a.jpg\n1,b.jpg\n"), ElementsAre("a.jpg=", "b.jpg="));
  EXPECT_THAT(refusal([] { parse_table("file,width,kind\na.jpg,640,3\n"); }),
              testing::HasSubstr("line 1: it is not clear"));
}

}  // namespace
}  // namespace onnxtune::test
