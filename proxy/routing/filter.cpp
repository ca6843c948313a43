#include "proxy/routing/filter.h"

#include <fmt/core.h>

#include <span>

namespace rmproxy::routing {
namespace {

std::optional<Equality> as_equality(std::span<const Token> term) {
  using enum Token::Kind;
  if (term.size() != 3 || !term[1].is("=")) return std::nullopt;
  const Token& name = term[0].kind == variable ? term[0] : term[2];
  const Token& value = term[0].kind == variable ? term[2] : term[0];
  if (name.kind != variable || (value.kind != literal && value.kind != number)) return std::nullopt;
  const bool as_number = value.kind == number;
  return Equality{name.text, as_number, Equality::normalised(value.text, as_number)};
}

}  // namespace

bool is_context_variable(std::string_view name) {
  return name == "action" || name == "source" || name == "caller";
}

std::optional<std::string_view> Publication::variable(std::string_view name) const {
  if (name == "action") return action;
  if (name == "source") return source;
  if (name == "caller") return caller;
  const Reading::Property* property = reading->find(name);
  if (property == nullptr || !property->value) return std::nullopt;
  return *property->value;
}

std::string Equality::normalised(std::string_view value, bool as_number) {
  // Adding zero turns -0 into 0.
  return as_number ? fmt::format("{}", to_number(value) + 0.0) : std::string(value);
}

Result<Filter> Filter::compile(const std::string& text) {
  Result<XPath> xpath = XPath::compile(text, {});
  const auto refuse_step = [&](std::string_view what) {
    return Error{
        fmt::format("cannot use \"{}\": {} would look into the message, which a filter "
                    "cannot; write a property as $name, and text in quotes",
                    text, what)};
  };
  if (!xpath) {
    return xpath.error().message.ends_with(undeclared_prefix) ? refuse_step("a prefixed name")
                                                              : xpath.error();
  }
  for (const Token& token : xpath->tokens()) {
    const bool is_node_test =
        token.kind == Token::Kind::function && (token.text == "text" || token.text == "node");
    if (token.kind == Token::Kind::step || token.is("/") || is_node_test) {
      return refuse_step(token.text);
    }
  }
  return Filter(std::move(*xpath));
}

std::vector<std::string> Filter::properties() const {
  std::vector<std::string> names;
  for (const Token& token : xpath_.tokens()) {
    if (token.kind == Token::Kind::variable && !is_context_variable(token.text)) {
      names.push_back(token.text);
    }
  }
  return names;
}

std::vector<Equality> Filter::equalities() const {
  const std::span tokens(xpath_.tokens());
  std::vector<Equality> found;
  std::size_t term_begin = 0;
  int depth = 0;
  for (std::size_t i = 0; i <= tokens.size(); ++i) {
    if (i == tokens.size() || (depth == 0 && tokens[i].is("and"))) {
      if (auto equality = as_equality(tokens.subspan(term_begin, i - term_begin))) {
        found.push_back(std::move(*equality));
      }
      term_begin = i + 1;
    } else if (tokens[i].is("(") || tokens[i].is("[")) {
      ++depth;
    } else if (tokens[i].is(")") || tokens[i].is("]")) {
      --depth;
    } else if (depth == 0 && tokens[i].is("or")) {
      return {};
    }
  }
  return found;
}

Result<bool> Filter::passes(const Publication& publication) const {
  return xpath_.test([&](std::string_view name) { return publication.variable(name); });
}

}  // namespace rmproxy::routing
