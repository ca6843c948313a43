// Real WSDLs and policies, from the folder that RMPROXY_CORPUS names, against its expected.tsv.
#include <gtest/gtest.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "policy/report.h"
#include "tests/policy/samples.h"

namespace rmproxy::policy {
namespace {

// A line for each port, as in expected.tsv less its first column, after a line of column names.
std::string as_tsv(const std::string& json) {
  std::string names;
  std::string lines;
  const boost::json::value rows = boost::json::parse(json);
  for (const auto& row : rows.as_array()) {
    names.clear();
    for (const auto& [key, value] : row.as_object()) {
      // The table has the policy of WS-RM alone.
      if (value.is_array() || key == "uses_session" || key == "security" || key == "unusable")
        continue;
      names += "\t" + std::string(key);
      lines += "\t";
      if (value.is_string()) lines += value.get_string().c_str();
      if (!value.is_string()) lines += value.is_null() ? "-" : boost::json::serialize(value);
    }
    lines += "\n";
  }
  return names + "\n" + lines;
}

TEST(Corpus, EachPortHasItsExpectedPolicy) {
  const char* corpus = std::getenv("RMPROXY_CORPUS");
  if (corpus == nullptr) GTEST_SKIP() << "RMPROXY_CORPUS is not set";

  std::map<std::string, std::string> expected;
  std::ifstream table(std::filesystem::path(corpus) / "expected.tsv");
  for (std::string line; std::getline(table, line);) {
    const std::size_t tab = line.find('\t');
    if (!line.starts_with('#')) expected[line.substr(0, tab)] += line.substr(tab) + "\n";
  }
  ASSERT_GT(expected.size(), 1U);
  const std::string names = expected.extract("file").mapped();
  for (const auto& [file, lines] : expected) {
    std::ostringstream text;
    text << std::ifstream(std::filesystem::path(corpus) / "wsdl" / file).rdbuf();
    EXPECT_EQ(as_tsv(to_json(samples::read(text.str()))), names + lines) << file;
  }
}

}  // namespace
}  // namespace rmproxy::policy
