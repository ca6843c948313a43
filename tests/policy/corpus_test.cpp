// Real WSDLs and policies, from the folder that RMPROXY_CORPUS names, against its expected.tsv.
#include <gtest/gtest.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <regex>
#include <set>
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

Result<std::string> load_file(const std::string& location) {
  std::ifstream in(location);
  if (!in) return Error{location + " is absent"};
  std::ostringstream text;
  text << in.rdbuf();
  return text.str();
}

// All of the folder "secured", and the others that are WCF's or PEPPOL's.
std::vector<std::filesystem::path> partners_wsdls(const std::filesystem::path& corpus) {
  std::vector<std::filesystem::path> files;
  for (const auto& file : std::filesystem::recursive_directory_iterator(corpus)) {
    const std::string name = file.path().lexically_relative(corpus);
    if (std::regex_match(name, std::regex(R"((secured/|wsdl/wcf-|wsdl/peppol-).*\.wsdl)")))
      files.push_back(file);
  }
  return files;
}

TEST(Corpus, NoAssertionOfAPartnerIsRefused) {
  const char* corpus = std::getenv("RMPROXY_CORPUS");
  if (corpus == nullptr) GTEST_SKIP() << "RMPROXY_CORPUS is not set";

  std::set<std::string> tokens;
  for (const std::filesystem::path& file : partners_wsdls(corpus)) {
    SCOPED_TRACE(file);
    Result<Description> description = read_description(file, {load_file});
    ASSERT_TRUE(description) << description.error().message;
    for (Port& port : description->ports) {
      port.errors.clear();  // The corpus lacks some imports.
      for (const auto& [name, line] : summarise(port)) {
        EXPECT_NE(name, "unusable") << line;
        for (const std::string_view token : token_names) {
          if (name == "security" && line.find(token) != std::string::npos) tokens.emplace(token);
        }
      }
    }
  }
  EXPECT_EQ(tokens, (std::set<std::string>{"IssuedToken", "SamlToken", "SpnegoContextToken"}));
}

}  // namespace
}  // namespace rmproxy::policy
