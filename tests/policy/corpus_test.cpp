// Real WSDLs and policies, from the folder that RMPROXY_CORPUS names, against its expected.tsv.
#include <gtest/gtest.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

#include "policy/choice.h"
#include "policy/remedies.h"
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

Result<std::string> load_file(const std::string& location) {
  std::ifstream in(location);
  if (!in) return Error{location + " is absent"};
  std::ostringstream text;
  text << in.rdbuf();
  return text.str();
}

// A binding is never to blame, and at least one of those that are named has a remedy.
void expect_real_names(const std::string& refusal) {
  std::smatch names;
  ASSERT_TRUE(std::regex_search(refusal, names, std::regex("it requires (.*?), which"))) << refusal;
  EXPECT_EQ(names.str(1).find("Binding"), std::string::npos) << refusal;
  EXPECT_NE(remedy_for(names.str(1)), "") << refusal;
}

TEST(Corpus, EachSecuredPolicyIsReadOrRefusedByARealName) {
  const char* corpus = std::getenv("RMPROXY_CORPUS");
  if (corpus == nullptr) GTEST_SKIP() << "RMPROXY_CORPUS is not set";

  int secured = 0;
  for (const auto& file :
       std::filesystem::recursive_directory_iterator(std::filesystem::path(corpus) / "secured")) {
    if (file.path().extension() != ".wsdl") continue;
    SCOPED_TRACE(file.path());
    const Result<Description> description = read_description(file.path(), {load_file});
    ASSERT_TRUE(description) << description.error().message;
    for (Port port : description->ports) {
      if (!port.other_transport.empty()) continue;
      port.errors.clear();  // The corpus lacks some imports.
      const Result<Terms> terms = choose(port, {.message_security = true});
      if (!terms) expect_real_names(terms.error().message);
      if (!terms || terms->protection() != nullptr) ++secured;
    }
  }
  EXPECT_GT(secured, 0);
}

}  // namespace
}  // namespace rmproxy::policy
