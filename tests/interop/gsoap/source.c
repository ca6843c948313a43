#include "source.h"

enum { EXPIRES_MS = 600000 };

bool source_fail(struct source* source, const char* step) {
  char detail[300] = "";
  if (source->soap->error) soap_sprint_fault(source->soap, detail, sizeof detail);
  snprintf(source->failure, sizeof source->failure, "%s %s", step, detail);
  for (char* c = source->failure; (c = strpbrk(c, "\r\n"));) *c = ' ';
  return false;
}

// soap_recv_empty_response() does not parse a response body, so it would lose an acknowledgement.
static int receive_ack(struct soap* soap) {
  if (soap_begin_recv(soap)) {
    if (soap->error == 202 || soap->error == 200 || soap->error == SOAP_NO_DATA) {
      soap->error = SOAP_OK;
    }
  } else if (!soap_envelope_begin_in(soap) && !soap_recv_header(soap) &&
             !soap_body_begin_in(soap)) {
    if (soap->status >= 400) return soap_recv_fault(soap, 0);
    (void)(soap_body_end_in(soap) || soap_envelope_end_in(soap) || soap_end_recv(soap));
  }
  return soap_closesock(soap);
}

// The plugin learns a reply's number from soap->header during the next request, so that part of
// the header has to outlive soap_end().
static void free_last_exchange(struct source* source) {
  struct soap* soap = source->soap;
  const char* offered = source->sequence->acksid;
  struct wsrm__SequenceType* reply = soap->header ? soap->header->wsrm__Sequence : NULL;
  ULONG64 number =
      reply && offered && strcmp(reply->Identifier, offered) == 0 ? reply->MessageNumber : 0;
  soap_end(soap);
  if (!number) return;
  soap->header = soap_new_SOAP_ENV__Header(soap, 1);
  soap->header->wsrm__Sequence = soap_new_wsrm__SequenceType(soap, 1);
  soap->header->wsrm__Sequence->Identifier = soap_strdup(soap, offered);
  soap->header->wsrm__Sequence->MessageNumber = number;
}

bool source_open(struct source* source, bool offer) {
  struct soap* soap = source->soap;
  const char* id = soap_wsa_rand_uuid(soap);
  int error = offer ? soap_wsrm_create_offer(soap, source->url, NULL, soap_wsa_rand_uuid(soap),
                                             EXPIRES_MS, NoDiscard, id, &source->sequence)
                    : soap_wsrm_create(soap, source->url, NULL, EXPIRES_MS, id, &source->sequence);
  if (error) return source_fail(source, "CreateSequence");
  return soap_wsrm_seq_created(soap, source->sequence) ||
         source_fail(source, "no CreateSequenceResponse");
}

bool source_submit(struct source* source, char* text) {
  struct soap* soap = source->soap;
  free_last_exchange(source);
  source->sent++;
  if (soap_wsrm_request_acks(soap, source->sequence, NULL, ORDERS_ACTION("Submit")) ||
      soap_send_ord__Submit(soap, source->url, ORDERS_ACTION("Submit"), text) ||
      receive_ack(soap)) {
    return source_fail(source, "Submit");
  }
  return true;
}

bool source_echo(struct source* source, char* text, char** reply) {
  struct soap* soap = source->soap;
  struct ord__EchoResponse response;
  free_last_exchange(source);
  source->sent++;
  if (soap_wsrm_request(soap, source->sequence, soap_wsa_rand_uuid(soap), ORDERS_ACTION("Echo")) ||
      soap_call_ord__Echo(soap, source->url, ORDERS_ACTION("Echo"), text, &response)) {
    return source_fail(source, "Echo");
  }
  *reply = response.text;
  return true;
}

static int terminate(struct source* source) {
  struct soap* soap = source->soap;
#ifdef SOAP_WSRM_2005
  // With an Offer, the answer in RM 1.0 terminates the offered sequence. soap_wsrm_terminate()
  // expects its own identifier there, and reports UnknownSequence.
  if (source->sequence->acksid) {
    const char* action = RM_ACTION("TerminateSequence");
    struct wsrm__TerminateSequenceType request = {(char*)source->sequence->id};
    struct wsrm__TerminateSequenceResponseType response = {NULL};
    soap->header = NULL;
    if (soap_wsa_request(soap, soap_wsa_rand_uuid(soap), source->url, action) ||
        soap_call___wsrm__TerminateSequence(soap, source->url, action, &request, &response)) {
      return soap->error != 202;
    }
    return !response.Identifier || strcmp(response.Identifier, source->sequence->acksid) != 0;
  }
#endif
  return soap_wsrm_terminate(soap, source->sequence, soap_wsa_rand_uuid(soap));
}

bool source_end(struct source* source) {
  free_last_exchange(source);
  if (soap_wsrm_close(source->soap, source->sequence, soap_wsa_rand_uuid(source->soap))) {
    return source_fail(source, "close");
  }
  if (terminate(source)) return source_fail(source, "TerminateSequence");
  // soap_wsrm_nack() counts explicit Nacks only; what is still stored was never acknowledged.
  struct soap_wsrm_message* stored = source->sequence->messages;
  return !stored || stored->num > source->sent ||
         source_fail(source, "messages left unacknowledged");
}
