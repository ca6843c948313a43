// Binds the operations to the names that gSOAP generates for RPC/encoded.
#include "orders.h"

#include "OrdersBinding.nsmap"

int orders::send_submit(soap* context, const char* url, ord__Order* order) {
  return soap_send_ord__Submit(context, url, nullptr, order);
}

int orders::call_quote(soap* context, const char* url, ord__Order* order, LONG64& cents) {
  return soap_call_ord__Quote(context, url, nullptr, order, cents);
}

int ord__Submit(soap* context, ord__Order* order) { return orders::on_submit(context, order); }

int ord__Quote(soap* context, ord__Order* order, LONG64& cents) {
  return orders::on_quote(context, order, cents);
}

int ord__Echo(soap* /*context*/, std::string text, std::string& reply) {
  reply = std::move(text);
  return SOAP_OK;
}
