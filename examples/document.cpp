// Binds the operations to the names that gSOAP generates for document/literal.
#include "orders.h"

#include "OrdersBinding.nsmap"

int orders::send_submit(soap* context, const char* url, ord__Order* order) {
  return soap_send___ord__Submit(context, url, nullptr, order);
}

int orders::call_quote(soap* context, const char* url, ord__Order* order, LONG64& cents) {
  _ord__QuoteResponse response;
  const int error = soap_call___ord__Quote(context, url, nullptr, order, response);
  cents = response.cents;
  return error;
}

int __ord__Submit(soap* context, ord__Order* order) { return orders::on_submit(context, order); }

int __ord__Quote(soap* context, ord__Order* order, _ord__QuoteResponse& response) {
  return orders::on_quote(context, order, response.cents);
}

int __ord__Echo(soap* /*context*/, _ord__Echo* request, _ord__EchoResponse& response) {
  if (request) response.text = request->text;
  return SOAP_OK;
}
