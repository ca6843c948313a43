// An RM destination for the orders contract on gSOAP's wsrm plugin.
//
// The plugin keeps all sequence state, but left alone (--stock) it cannot finish a conversation
// with WCF. By default this program therefore changes some responses:
//  - with an anonymous AcksTo, one-way messages, AckRequested and LastMessage get an
//    acknowledgement on the HTTP response, not an empty 202;
//  - RM 1.1: the close and terminate responses carry Final, after the ranges;
//  - RM 1.0: TerminateSequence gets an empty 202 when there is no reply sequence;
//  - an empty 202 has no Content-Type.
//
// With --forward it is a memory-only gateway: each message goes on to a plain service first.
#include "listener.h"

static _Thread_local struct soap* upstream;
static _Thread_local bool terminating;

static struct soap* fresh_upstream(void) {
  if (!upstream) {
    upstream = new_context(false);
    tune_for_speed(upstream);
  }
  soap_end(upstream);
  return upstream;
}

static void forward_submit(char* text) {
  struct soap* soap = fresh_upstream();
  tally.faults += soap_send_ord__Submit(soap, options.forward, ORDERS_ACTION("Submit"), text) ||
                  soap_recv_empty_response(soap);
}

static bool anonymous_acks(soap_wsrm_sequence_handle seq) {
  return seq && seq->acksto && strcmp(seq->acksto, soap_wsa_anonymousURI) == 0;
}

static int put_empty_envelope(struct soap* soap) {
  return soap_envelope_begin_out(soap) || soap_putheader(soap) || soap_body_begin_out(soap) ||
         soap_body_end_out(soap) || soap_envelope_end_out(soap);
}

// Sends soap->header and an empty body as the HTTP response.
static int respond_with_header(struct soap* soap) {
  soap->encodingStyle = NULL;
  soap->action = soap->header->wsa5__Action;
  soap_serializeheader(soap);
  if (soap_begin_count(soap) || ((soap->mode & SOAP_IO_LENGTH) && put_empty_envelope(soap)) ||
      soap_end_count(soap) || soap_response(soap, SOAP_OK) || put_empty_envelope(soap) ||
      soap_end_send(soap))
    return soap->error;
  return soap_closesock(soap);
}

// Replaces the header by an acknowledgement. The plugin accepts messages in order only, so
// 1..recvnum is everything it has.
static void make_ack_header(struct soap* soap, soap_wsrm_sequence_handle seq) {
  struct _wsrm__SequenceAcknowledgement* ack = soap_new__wsrm__SequenceAcknowledgement(soap, 1);
  ack->Identifier = soap_strdup(soap, seq->acksid);
  ack->__sizeAcknowledgementRange = 1;
  ack->AcknowledgementRange = soap_new__wsrm__SequenceAcknowledgement_AcknowledgementRange(soap, 1);
  ack->AcknowledgementRange->Upper = soap_wsrm_recvnum(seq);
  ack->AcknowledgementRange->Lower = ack->AcknowledgementRange->Upper ? 1 : 0;
#ifdef SOAP_WSRM_2007
  if (!ack->AcknowledgementRange->Upper) {
    ack->__sizeAcknowledgementRange = 0;
    ack->AcknowledgementRange = NULL;
    ack->None = soap_new__wsrm__SequenceAcknowledgement_None(soap, 1);
  }
#endif
  soap->header = soap_new_SOAP_ENV__Header(soap, 1);
  soap->header->wsa5__Action = RM_ACTION("SequenceAcknowledgement");
  soap->header->__sizeSequenceAcknowledgement = 1;
  soap->header->wsrm__SequenceAcknowledgement = ack;
}

static int respond_with_ack(struct soap* soap, soap_wsrm_sequence_handle seq) {
  make_ack_header(soap, seq);
  return respond_with_header(soap);
}

// True for a duplicate or an early message, which the plugin would drop with an empty 202.
static bool out_of_turn(struct soap* soap, soap_wsrm_sequence_handle seq) {
  return soap_wsrm_seq_valid(soap, seq) &&
         soap->header->wsrm__Sequence->MessageNumber != soap_wsrm_recvnum(seq) + 1;
}

int ord__Submit(struct soap* soap, char* text) {
  if (!options.one_way) return soap_sender_fault(soap, "Submit is not expected", NULL);
  soap_wsrm_sequence_handle seq = options.stock ? NULL : soap_wsrm_seq(soap);
  bool ack_here = anonymous_acks(seq);
  if (ack_here && out_of_turn(soap, seq)) {
    respond_with_ack(soap, seq);
  } else if ((ack_here ? soap_wsrm_check : soap_wsrm_check_send_empty_response)(soap) == SOAP_OK) {
    if (options.forward) forward_submit(text);
    deliver(text);
    if (ack_here) respond_with_ack(soap, seq);
  }
  soap_wsrm_seq_release(soap, seq);
  return soap->error;
}

int ord__Echo(struct soap* soap, char* text, struct ord__EchoResponse* response) {
  if (!options.echo) return soap_sender_fault(soap, "Echo is not expected", NULL);
  if (soap_wsrm_check(soap)) return soap->error;
  response->text = text;
  if (options.forward && soap_call_ord__Echo(fresh_upstream(), options.forward,
                                             ORDERS_ACTION("Echo"), text, response)) {
    return soap_receiver_fault(soap, "the plain service failed", NULL);
  }
  deliver(text);
  return soap_wsrm_reply(soap, NULL, ORDERS_ACTION("EchoResponse"));
}

// The linker's --wrap (see build.sh) routes these operations here; __real_ is the plugin's.
#define WRAP(name, ...)                   \
  int __real___wsrm__##name(__VA_ARGS__); \
  int __wrap___wsrm__##name(__VA_ARGS__)

WRAP(CreateSequence, struct soap* soap, struct wsrm__CreateSequenceType* request,
     struct wsrm__CreateSequenceResponseType* response) {
  int error = __real___wsrm__CreateSequence(soap, request, response);
  tally.created += !error;
  return error;
}

WRAP(AckRequested, struct soap* soap) {
  struct wsrm__AckRequestedType* request = soap->header ? soap->header->wsrm__AckRequested : NULL;
  soap_wsrm_sequence_handle seq =
      options.stock || !request ? NULL : soap_wsrm_seq_lookup(soap, request->Identifier);
  int error = anonymous_acks(seq) ? respond_with_ack(soap, seq) : __real___wsrm__AckRequested(soap);
  soap_wsrm_seq_release(soap, seq);
  return error;
}

// Puts Final after the ranges, where the schema has it; the generated writer puts it first.
static void mark_final(struct soap* soap) {
#ifdef SOAP_WSRM_2007
  if (!options.stock && soap->header && soap->header->wsrm__SequenceAcknowledgement) {
    soap->header->wsrm__SequenceAcknowledgement->Final = NULL;
    soap->header->wsrm__SequenceAcknowledgement->__any = "<wsrm:Final/>";
  }
#endif
}

WRAP(CloseSequence, struct soap* soap, struct wsrm__CloseSequenceType* request,
     struct wsrm__CloseSequenceResponseType* response) {
  int error = __real___wsrm__CloseSequence(soap, request, response);
  if (!error) mark_final(soap);
  return error;
}

WRAP(TerminateSequence, struct soap* soap, struct wsrm__TerminateSequenceType* request,
     struct wsrm__TerminateSequenceResponseType* response) {
  int error = __real___wsrm__TerminateSequence(soap, request, response);
  if (error) return error;
  terminating = true;
  mark_final(soap);
  // RM 1.0 without an Offer: there is no reply sequence to terminate in return.
  return !options.stock && !response->Identifier ? soap_send_empty_response(soap, 202) : SOAP_OK;
}

#ifdef SOAP_WSRM_2005
// Acknowledges LastMessage and, if there is a reply sequence, ends that one too.
static int answer_last_message(struct soap* soap, soap_wsrm_sequence_handle seq) {
  if (!out_of_turn(soap, seq)) {
    if (soap_wsrm_check(soap)) return soap->error;
    seq->lastnum = seq->recvnum;
    seq->state = SOAP_WSRM_CLOSED;
    if (seq->id && soap_wsrm_reply_num(soap, 1)) return soap->error;
  }
  make_ack_header(soap, seq);
  if (seq->id && seq->lastnum) {
    struct wsrm__SequenceType* last = soap_new_wsrm__SequenceType(soap, 1);
    last->Identifier = soap_strdup(soap, seq->id);
    last->MessageNumber = soap_wsrm_num(seq);
    last->LastMessage = soap_new__wsrm__UsesSequenceSSL(soap, 1);  // wsrm5.h's empty element
    soap->header->wsrm__Sequence = last;
    soap->header->wsa5__Action = RM_ACTION("LastMessage");
  }
  return respond_with_header(soap);
}

WRAP(LastMessage, struct soap* soap) {
  soap_wsrm_sequence_handle seq = options.stock ? NULL : soap_wsrm_seq(soap);
  int error =
      anonymous_acks(seq) ? answer_last_message(soap, seq) : __real___wsrm__LastMessage(soap);
  soap_wsrm_seq_release(soap, seq);
  return error;
}
#endif

// A termination counts only now, so that the program cannot exit before the response is out.
void after_response(void) {
  tally.terminated += terminating;
  terminating = false;
}

void after_connection(void) {
  if (!upstream) return;
  soap_end(upstream);
  soap_free(upstream);
}

int main(int argc, char** argv) {
  read_options("server", argc, argv);
  serve(new_context(true));
}
