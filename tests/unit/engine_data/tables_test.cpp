#include "engine/data/cell_number.h"
#include "support/random.h"
#include "tests/unit/engine_data/data_test.h"

namespace sweep::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view clean_table = "area,town,price\n1200.5,Köln,10\n80,Bonn,20\n-3,Köln,30\n";

class Tables : public DataTest {
 protected:
  // The file is also the validation file, so that no row moves.
  Json table(std::string_view text, const Json& options = Json::object()) {
    folder.write("t.csv", text);
    Json config{{"csv", "t.csv"}, {"target", "price"}, {"validation", {{"csv", "t.csv"}}}};
    config.update(options);
    return config;
  }

  std::vector<float> inputs(std::string_view text, const Json& options = Json::object()) {
    const Dataset data = load_dataset(table(text, options), TargetKind::numbers);
    return inputs_of(data, data.training);
  }

  std::string problem(std::string_view text, const Json& options = Json::object()) {
    return refusal(table(text, options), TargetKind::numbers);
  }
};

TEST_F(Tables, TextBecomesOneInputForEachValue) {
  const Dataset data = load_dataset(table(clean_table), TargetKind::numbers);
  EXPECT_THAT(inputs_of(data, data.training), ElementsAre(1200.5, 0, 1, 80, 1, 0, -3, 0, 1));
  EXPECT_THAT(data.scaling.input_offset, ElementsAre(testing::FloatNear(425.83, 0.01), 0, 0));
  EXPECT_THAT(data.scaling.target_offset, ElementsAre(20));
}

TEST_F(Tables, FilesAsPeopleSaveThemReadLikeTheCleanOne) {
  const std::vector<float> expected = inputs(clean_table);
  for (const std::string_view text : {
           "\ufeffarea,town,price\r\n1200.5,Köln,10\r\n80,Bonn,20\r\n-3,Köln,30",
           "area,town,price\r1200.5,Köln,10\r80,Bonn,20\r-3,Köln,30\r",
           "sep=;\narea;town;price\n1.200,5;Köln;10\n80;Bonn;20\n-3;Köln;30\n",
           "area\ttown\tprice\n1 200,5\tKöln\t10\n80\tBonn\t20\n\u22123\tKöln\t30\n",
           "Price\nSold in May, 2024\n,,\nArea , Town , Price,,\n\"1,200.5\", Köln "
           ",$10,,\n\n80,Bonn,$20,,\n(3),Köln,$30,,\n,,\n",
           "area,town,price\n1\u00a0200.5,Ko\u0308ln,10\n80,Bonn\u200b,20\n-3,Köln\u00a0,30\n",
           ",area,town,price\n0,1200.5,Köln,10\n1,8e1,Bonn,20\n2,-3.0,Köln,30\n",
           "\"area\n(m²)\",\"town\",\"price\"\n\"1200.5\",\"Köln\",\"10\"\n\"80\",\"Bonn\",\"20\"\n\"-3\",\"Köln\","
           "\"30\"\n",
       }) {
    EXPECT_EQ(inputs(text), expected) << text;
  }
  const std::u16string_view wide = u"\ufeffarea\ttown\tprice\n1200.5\tKöln\t10\n80\tBonn\t20\n-3\tKöln\t30\n";
  EXPECT_EQ(inputs({reinterpret_cast<const char*>(wide.data()), 2 * wide.size()}), expected);
}

TEST_F(Tables, MistakesNameTheRowAndColumn) {
  EXPECT_THAT(problem("Title\r\n\r\na,price\r\n1,2\r\n\r\n3,4\r\n1o,5\r\n"),
              HasSubstr("row 7, column 1 (a): '1o' is not"));
  EXPECT_THAT(problem("a,price\n1,2\n,3\n"), HasSubstr("row 3, column 1 (a): the value is missing"));
  EXPECT_THAT(problem("a,price\n1,2\n1,200,3\n"), HasSubstr("row 3, column 3: the row has 3 cells"));
  EXPECT_THAT(problem("a,price\n1,2\n3\n"), HasSubstr("row 3, column 2 (price): the row ends after 1 cell"));
  EXPECT_THAT(problem("a,price\n1,2\n\"3,4\n5,6\n"), HasSubstr("row 3, column 1 (a): a quote is misplaced"));
  EXPECT_THAT(problem("a,price,a\n1,2,3\n"), HasSubstr("row 1, column 3 (a): column 1 has the same name"));
  EXPECT_THAT(problem("a,price\n1,2\ninf,3\n2,2\n"), HasSubstr("row 3, column 1 (a): 'inf' is not a number"));
  EXPECT_THAT(problem("a,price\nx,2\ny,3\nTotal,5\n"), HasSubstr("row 4, column 1 (a): 'Total' marks a row of sums"));
  EXPECT_THAT(problem("a,price\n1,cheap\n2,dear\n"), HasSubstr("row 2, column 2 (price): the column holds text"));
  EXPECT_THAT(problem("a,prices\n1,2\n"), HasSubstr("has no column 'price'; did you mean 'prices'?"));
  EXPECT_THAT(problem(""), HasSubstr("has no header row"));
  EXPECT_THAT(problem("a,price\n"), HasSubstr("has no rows under its header"));
}

TEST_F(Tables, WhatIsAmbiguousNeedsAnOption) {
  EXPECT_THAT(problem("a;price\n1.234;2\n"), HasSubstr("row 2, column 1 (a): '1.234' may be 1.234 or 1234"));
  EXPECT_THAT(inputs("a;price\n1.234;2\n", {{"decimal", "comma"}}), ElementsAre(1234));
  EXPECT_THAT(inputs("a;price\n1.234;2,5\n"), ElementsAre(1234));
  EXPECT_THAT(inputs("a,price\n1.234,2\n"), ElementsAre(1.234F));

  const std::string_view windows = "area,town,price\n1200.5,K\xf6ln,10\n80,Bonn,20\n-3,K\xf6ln,30\n";
  EXPECT_THAT(problem(windows), HasSubstr("row 2, column 2 (town): the text is not UTF-8"));
  EXPECT_EQ(inputs(windows, {{"encoding", "windows-1252"}}), inputs(clean_table));

  const std::string_view gaps = "a,price\n1,2\nNA,3\n5,4\n";
  EXPECT_THAT(inputs(gaps, {{"missing", "mean"}}), ElementsAre(1, 3, 5));
  EXPECT_THAT(inputs(gaps, {{"missing", "drop"}}), ElementsAre(1, 5));
  EXPECT_THAT(inputs("zip,price\n01067,1\n50667,2\n", {{"text", "zip"}}), ElementsAre(1, 0, 0, 1));

  for (const std::string other : {"KÖLN", "Köln."}) {
    const std::string spellings = "town,price\nKöln,1\n" + other + ",2\n";
    EXPECT_THAT(problem(spellings),
                HasSubstr("row 3, column 1 (town): '" + other + "' differs from an earlier 'Köln'"));
    EXPECT_EQ(inputs(spellings, {{"text", "town"}}).size(), 4);
  }

  std::string named = "name,a,price\n";
  for (int row = 0; row < 30; ++row) named += fmt::format("house {0},{0},1\n", row);
  EXPECT_THAT(problem(named), HasSubstr("row 2, column 1 (name): the column holds 30 different texts"));
  EXPECT_EQ(inputs(named, {{"ignore", {"name"}}}).size(), 30);
}

TEST_F(Tables, LabelsKeepTheirForm) {
  const auto classes = [&](std::string_view text) {
    return to_text(load_dataset(table(text), TargetKind::classes).preprocessing["classes"]);
  };
  EXPECT_EQ(classes("a,price\n1,low\n2,high\n"), R"(["high","low"])");
  EXPECT_EQ(classes("a,price\n1,10\n2,9.0\n"), "[9,10]");
  EXPECT_EQ(classes("a,price\n1,007\n2,12\n"), R"(["007","12"])");

  std::string prices = "a,price\n";
  for (int row = 0; row < 30; ++row) prices += fmt::format("1,{}\n", 1000 + row);
  EXPECT_THAT(refusal(table(prices, {{"validation", 0.1}}), TargetKind::classes), HasSubstr("too many to be classes"));
}

TEST_F(Tables, NewRowsAreEncodedAsTheTrainingRowsWere) {
  const Dataset trained = load_dataset(table(clean_table), TargetKind::numbers);
  const Dataset data =
      load_inputs(folder.write("new.csv", "note;Town;area\nx;BONN;1,5\ny;Ulm;2\n"), trained.preprocessing);
  EXPECT_THAT(inputs_of(data, data.validation), ElementsAre(1.5, 1, 0, 2, 0, 0));
  EXPECT_EQ(data.scaling.input_factor, trained.scaling.input_factor);
  EXPECT_EQ(data.scaling.target_unit, trained.scaling.target_unit);
  EXPECT_THAT(data.notices, ElementsAre(HasSubstr("row 3, column 2 (Town): training saw no 'Ulm'")));
  EXPECT_THROW(load_inputs(folder.write("new.csv", "area\n1\n"), trained.preprocessing), UserError);
}

TEST_F(Tables, NoDamagedFileCrashes) {
  constexpr std::string_view damage = "\",;\n\r .-0e\xff";
  Random random(3);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string text(clean_table);
    for (int edit = 0; edit < 2; ++edit) text[random() % text.size()] = damage[random() % damage.size()];
    refused += problem(text) != "accepted" ? 1 : 0;
  }
  EXPECT_GT(refused, 100);
}

TEST(CellNumber, ReadsWhatPeopleWriteAndNothingElse) {
  EXPECT_EQ(parse_cell_number("-$1,234,567.5", '.'), -1234567.5);
  EXPECT_EQ(parse_cell_number("1.234,5 €", ','), 1234.5);
  EXPECT_EQ(parse_cell_number("+12.5%", '.'), 0.125);
  EXPECT_EQ(parse_cell_number("1,5E-3", ','), 0.0015);
  for (const char* text :
       {"", "-", "--1", "$", "1,23", "0,123", "1234,567", "1.2.3", "nan", "1e99", "0x10", "2024-01-02"}) {
    EXPECT_EQ(parse_cell_number(text, '.'), std::nullopt) << text;
  }
  EXPECT_EQ(parse_cell_number("1.5", ','), std::nullopt);
}

}  // namespace
}  // namespace sweep::engine
