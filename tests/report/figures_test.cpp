#include <gmock/gmock.h>

#include <cmath>

#include "report/chart.h"
#include "report/data_table.h"
#include "report/style.h"
#include "report/text_table.h"

namespace onnxtune::reporting {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Markup, EscapesTextAndAttributes) {
  EXPECT_EQ(tag("p", {{"title", "a\"b"}}, "<b> & \x01").source(),
            R"(<p title="a&quot;b">&lt;b&gt; &amp;  </p>)");
  EXPECT_EQ(element("p.note", element("b", "x")).source(), R"(<p class="note"><b>x</b></p>)");
}

TEST(Style, APageHoldsItsStyleAndScript) {
  EXPECT_THAT(html_page("t", "body"),
              testing::AllOf(HasSubstr(".chart .grid"), HasSubstr(".sortable td"),
                             HasSubstr("function sortBy"), HasSubstr("<main>body</main>")));
}

TEST(Style, AFormatWithoutAColourIsDrawnInInk) {
  EXPECT_EQ(format_style("int8"), "int8");
  EXPECT_EQ(format_style("int8-dynamic"), "int8-dynamic");
  EXPECT_EQ(format_style("int"), "float");
}

DataTable table_of_names(const std::vector<std::string>& names) {
  return table_of(names, [](const std::string& name, size_t i) -> Entries {
    return {{"name", "Name", text_cell(name)},
            {"index", "", count_cell(i)},
            {"half", "Half", number_cell(static_cast<double>(i) / 2)},
            {"lost", "Lost", number_cell(std::nan(""))}};
  });
}

TEST(DataTable, CsvQuotesTextAndDisarmsFormulas) {
  EXPECT_EQ(to_csv(table_of_names({"a\",b", " =1+1"})),
            "name,index,half,lost\r\n\"a\"\",b\",0,0.0,\r\n\"' =1+1\",1,0.5,\r\n");
}

TEST(DataTable, AnEmptyTableKeepsItsHeadings) {
  EXPECT_EQ(to_csv(table_of_names({})), "name,index,half,lost\r\n");
}

TEST(DataTable, APageLeavesOutColumnsWithoutATitleOrAValue) {
  const std::string html = to_html(table_of_names({"<i>"})).source();
  EXPECT_THAT(
      html, HasSubstr(R"(<tr><td>&lt;i&gt;</td><td class="number" data-value="0.0">0</td></tr>)"));
  EXPECT_THAT(html, Not(HasSubstr("Lost")));
}

TEST(TextTable, AlignsByWidthOnATerminal) {
  EXPECT_EQ(format_table({{"日本", "a"}, {"x\ny", "b"}, {"", ""}}), "  日本   a\n  x y    b\n\n");
}

TEST(Chart, PlacesMarksInOrderAndZeroOnALogAxis) {
  const Chart chart{.title = "a < b",
                    .x = {"x", Axis::Scale::kWholeNumbers},
                    .y = {"y", Axis::Scale::kLog, "%"},
                    .series = {{"s", "front", Series::Kind::kLine, {{0, 0}, {1, 1}, {2, 1000}}}}};
  const std::string svg = to_svg(chart).source();
  EXPECT_THAT(svg, HasSubstr(R"(d="M160.0 283.7L300.0 250.3L440.0 68.7")"));
  for (const char* words : {">a &lt; b<", ">0%<", ">1%<", ">1000%<"})
    EXPECT_THAT(svg, HasSubstr(words));
  EXPECT_THAT(svg, Not(HasSubstr("<style>")));
  EXPECT_THAT(to_svg_file(chart), HasSubstr("<style>"));
}

TEST(Chart, OneMarkGetsAxesOfSomeLength) {
  const Chart chart{.series = {{.kind = Series::Kind::kDots, .marks = {{5, 5}}}}};
  EXPECT_THAT(to_svg(chart).source(), HasSubstr(R"(cx="300.0" cy="175.0")"));
}

}  // namespace
}  // namespace onnxtune::reporting
