#include "proxy/soap/splice.h"

#include "proxy/soap/escape.h"

namespace rmproxy::soap {
namespace {

std::string qualified_name(std::string_view prefix, std::string_view local) {
  std::string name;
  append(name, prefix, prefix.empty() ? "" : ":", local);
  return name;
}

}  // namespace

void Splice::retag(Element element, std::string_view added, AttributeTest dropped) {
  remove({element.outer().begin, element.content().begin});
  append(out_, "<", qualified_name(element.prefix(), element.name()));
  for (const Binding& own : element.bindings()) append_binding(out_, own.prefix, own.uri);
  out_ += added;
  append_attributes(out_, element, dropped);
  out_ += element.is_self_closing() ? "/>" : ">";
}

void append_attributes(std::string& out, Element element, Splice::AttributeTest dropped) {
  for (const Attribute& attribute : element.attributes()) {
    if (dropped != nullptr && dropped(attribute.name)) continue;
    append_attribute(out, qualified_name(attribute.name.prefix, attribute.name.local),
                     element.value_of(attribute));
  }
}

std::string inherited_declarations(Element element) {
  std::string out;
  for (const Binding& binding : element.inherited_bindings()) {
    append_binding(out, binding.prefix, binding.uri);
  }
  return out;
}

}  // namespace rmproxy::soap
