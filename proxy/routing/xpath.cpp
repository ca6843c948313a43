#include "proxy/routing/xpath.h"

#include <fmt/core.h>
#include <libxml/parser.h>
#include <libxml/xpath.h>
#include <libxml/xpathInternals.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <mutex>

#include "base/text.h"
#include "proxy/soap/package.h"

namespace rmproxy::routing {
namespace {

template <typename T, void (*release)(T*)>
using Owned = std::unique_ptr<T, std::integral_constant<void (*)(T*), release>>;
using Object = Owned<xmlXPathObject, xmlXPathFreeObject>;

// Bounds the time of an expression that compares everything in a message with everything else.
constexpr unsigned long max_operations = 50'000'000;

const xmlChar* chars(const std::string& text) {
  return reinterpret_cast<const xmlChar*>(text.c_str());
}

std::string take_trimmed(xmlChar* text) {
  const std::unique_ptr<void, xmlFreeFunc> owner(text, xmlFree);
  return std::string(trim(view(text)));
}

// A context takes longer to make than an expression to evaluate, so each thread keeps one.
// libxml2 2.9 has no calls for its flags, limit, errors or document, nor to lend it namespaces.
xmlXPathContext& context_of_thread() {
  thread_local const Owned<xmlXPathContext, xmlXPathFreeContext> context = [] {
    xmlInitParser();
    Owned<xmlXPathContext, xmlXPathFreeContext> made(xmlXPathNewContext(nullptr));
    made->flags = XML_XPATH_CHECKNS;
    made->opLimit = max_operations;
    made->error = [](void* /*user*/, auto /*error*/) {};  // Read from lastError, not printed.
    return made;
  }();
  return *context;
}

std::string_view problem_in(const xmlXPathContext& context) {
  switch (context.lastError.code - XML_XPATH_EXPRESSION_OK) {
    case XPATH_UNDEF_PREFIX_ERROR:
      return undeclared_prefix;
    case XPATH_UNFINISHED_LITERAL_ERROR:
      return "a quote is not closed";
    case XPATH_INVALID_ARITY:
      return "a function has the wrong number of arguments";
    case XPATH_INVALID_TYPE:
    case XPATH_INVALID_OPERAND:
      return "it has a value where nodes are needed";
    case XPATH_OP_LIMIT_EXCEEDED:
      return "it takes too long on this message";
    default:
      return "it is not XPath 1.0";
  }
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool starts_name(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x80 || std::isalpha(byte) != 0 || c == '_';
}

bool continues_name(char c) {
  return starts_name(c) || is_digit(c) || c == '-' || c == '.' || c == ':';
}

// libxml2 also allows an exponent.
std::size_t length_of_number(std::string_view text) {
  std::size_t end = text.find_first_not_of("0123456789.");
  if (end < text.size() && to_lower(text[end]) == 'e') {
    const bool is_signed =
        text.substr(end + 1).starts_with('-') || text.substr(end + 1).starts_with('+');
    end = text.find_first_not_of("0123456789", end + (is_signed ? 2 : 1));
  }
  return end;
}

// As in section 3.7 of XPath 1.0: after an operand, a name or "*" is an operator.
bool follows_operand(const std::vector<Token>& before) {
  return !before.empty() && (before.back().kind != Token::Kind::symbol || before.back().is(")") ||
                             before.back().is("]"));
}

// libxml2 has accepted `text`, but does not show what it is made of.
Token::Kind kind_of_name(const std::vector<Token>& before, std::string_view name,
                         std::string_view rest) {
  if (follows_operand(before) || name.ends_with(':')) return Token::Kind::symbol;
  return trim(rest).starts_with('(') ? Token::Kind::function : Token::Kind::step;
}

std::vector<Token> tokens_of(std::string_view text) {
  using enum Token::Kind;
  const auto take = [&](std::size_t length) {
    const std::string_view taken = text.substr(0, length);
    text.remove_prefix(taken.size());
    return std::string(taken);
  };
  const auto take_name = [&] {
    return take(std::find_if_not(text.begin() + 1, text.end(), continues_name) - text.begin());
  };
  std::vector<Token> tokens;
  while (!(text = trim(text)).empty()) {
    const char first = text[0];
    const char second = text.size() > 1 ? text[1] : ' ';
    if (first == '"' || first == '\'') {
      const std::string quoted = take(text.find(first, 1) + 1);
      tokens.push_back({literal, quoted.substr(1, quoted.size() - 2)});
    } else if (first == '$') {
      tokens.push_back({variable, take_name().substr(1)});
    } else if (is_digit(first) || (first == '.' && is_digit(second))) {
      tokens.push_back({number, take(length_of_number(text))});
    } else if (starts_name(first)) {
      std::string name = take_name();
      const Token::Kind kind = kind_of_name(tokens, name, text);
      tokens.push_back({kind, std::move(name)});
    } else if (first == '.' || (first == '*' && !follows_operand(tokens))) {
      tokens.push_back({step, take(1)});
    } else {
      tokens.push_back({symbol, take(second == '=' && first != ')' && first != ']' ? 2 : 1)});
    }
  }
  return tokens;
}

bool is_known_function(const std::string& name) {
  constexpr std::array<std::string_view, 4> node_tests = {"text", "node", "comment",
                                                          "processing-instruction"};
  return name.find("::") != std::string::npos || std::ranges::count(node_tests, name) != 0 ||
         xmlXPathFunctionLookup(&context_of_thread(), chars(name)) != nullptr;
}

Result<std::string> only_value_of(const xmlNodeSet* nodes) {
  if (nodes == nullptr || nodes->nodeNr == 0) return Error{"selects nothing"};
  std::string value = take_trimmed(xmlXPathCastNodeToString(nodes->nodeTab[0]));
  for (int i = 1; i < nodes->nodeNr; ++i) {
    if (take_trimmed(xmlXPathCastNodeToString(nodes->nodeTab[i])) != value) {
      return Error{fmt::format("selects {} nodes with different values", nodes->nodeNr)};
    }
  }
  return value;
}

}  // namespace

struct Tree::Impl {
  Owned<xmlDoc, xmlFreeDoc> document;
  xmlNode* header = nullptr;
  xmlNode* content = nullptr;
};

// The envelope has passed the scanner, which refuses a DOCTYPE and bounds the depth.
Tree::Tree(const soap::Payload& payload) : impl_(std::make_unique<Impl>()) {
  const std::string xml = soap::envelope_of(payload);
  impl_->document.reset(xmlReadMemory(xml.data(), static_cast<int>(xml.size()), nullptr, nullptr,
                                      XML_PARSE_NONET | XML_PARSE_HUGE | XML_PARSE_COMPACT |
                                          XML_PARSE_NOCDATA | XML_PARSE_IGNORE_ENC |
                                          XML_PARSE_NOERROR | XML_PARSE_NOWARNING));
  xmlNode* part = xmlFirstElementChild(xmlDocGetRootElement(impl_->document.get()));
  if (part != nullptr && view(part->name) == "Header") {
    impl_->header = std::exchange(part, xmlNextElementSibling(part));
  }
  impl_->content = xmlFirstElementChild(part);
}

Tree::~Tree() = default;

struct XPath::Impl {
  std::string text;
  std::vector<Token> tokens;
  std::vector<Owned<xmlNs, xmlFreeNs>> owned_bindings;
  std::vector<xmlNs*> bindings;
  Owned<xmlXPathCompExpr, xmlXPathFreeCompExpr> compiled;
  std::mutex evaluating;  // libxml2 caches functions in the compiled form.

  xmlXPathContext& context_at(xmlNode* node) {
    xmlXPathContext& context = context_of_thread();
    context.doc = node == nullptr ? nullptr : node->doc;
    context.node = node;
    context.namespaces = bindings.data();
    context.nsNr = static_cast<int>(bindings.size());
    context.opCount = 0;
    return context;
  }

  Result<Object> evaluate(xmlNode* node, xmlXPathVariableLookupFunc look_up, void* variables) {
    xmlXPathContext& context = context_at(node);
    xmlXPathRegisterVariableLookup(&context, look_up, variables);
    const std::lock_guard lock(evaluating);
    Object result(xmlXPathCompiledEval(compiled.get(), &context));
    if (!result) return Error{std::string(problem_in(context))};
    return result;
  }
};

Result<XPath> XPath::compile(const std::string& text, const Namespaces& namespaces) {
  const auto refuse = [&](std::string_view problem) {
    return Error{fmt::format("cannot use \"{}\": {}", text, problem)};
  };
  auto impl = std::make_shared<Impl>();
  impl->text = text;
  for (const auto& [prefix, uri] : namespaces) {
    if (text.find(prefix + ':') == std::string::npos) continue;
    impl->owned_bindings.emplace_back(xmlNewNs(nullptr, chars(uri), chars(prefix)));
    impl->bindings.push_back(impl->owned_bindings.back().get());
  }
  xmlXPathContext& context = impl->context_at(nullptr);
  impl->compiled.reset(xmlXPathCtxtCompile(&context, chars(text)));
  if (!impl->compiled) return refuse(problem_in(context));

  impl->tokens = tokens_of(text);
  for (const Token& token : impl->tokens) {
    if (token.kind == Token::Kind::function && !is_known_function(token.text)) {
      return refuse(fmt::format("XPath 1.0 has no function {}()", token.text));
    }
  }
  XPath xpath(std::move(impl));
  if (const Result<bool> tried = xpath.test([](std::string_view) { return std::nullopt; });
      !tried) {
    return refuse(tried.error().message);
  }
  return xpath;
}

const std::string& XPath::text() const { return impl_->text; }

const std::vector<Token>& XPath::tokens() const { return impl_->tokens; }

Result<std::string> XPath::select(const Tree& tree) const {
  const auto header = [](void* node, const xmlChar* /*name*/, const xmlChar* /*uri*/) {
    return xmlXPathNewNodeSet(static_cast<xmlNode*>(node));
  };
  const Result<Object> result = impl_->evaluate(tree.impl_->content, header, tree.impl_->header);
  if (!result) return Error{"fails: " + result.error().message};
  if ((*result)->type == XPATH_NODESET) return only_value_of((*result)->nodesetval);
  return take_trimmed(xmlXPathCastToString(result->get()));
}

Result<bool> XPath::test(const Variables& variables) const {
  const auto look_up = [](void* known, const xmlChar* name, const xmlChar* /*uri*/) {
    const auto value = (**static_cast<const Variables**>(known))(view(name));
    return value ? xmlXPathNewString(chars(std::string(*value))) : xmlXPathNewNodeSet(nullptr);
  };
  const Variables* known = &variables;
  const Result<Object> result = impl_->evaluate(nullptr, look_up, &known);
  if (!result) return result.error();
  return xmlXPathCastToBoolean(result->get()) != 0;
}

double to_number(std::string_view text) {
  return xmlXPathCastStringToNumber(chars(std::string(text)));
}

}  // namespace rmproxy::routing
