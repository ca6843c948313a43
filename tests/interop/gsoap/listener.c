#include "listener.h"

#include <pthread.h>
#include <signal.h>

struct tally tally;

static FILE* delivery_log;
static volatile sig_atomic_t stopping;
static int (*default_post_header)(struct soap*, const char*, const char*);

void deliver(const char* text) {
  if (delivery_log) fprintf(delivery_log, "%s\n", text ? text : "");
  tally.delivered++;
}

// wsa5.h declares an incoming fault as an operation, so a server has to define it.
int SOAP_ENV__Fault(struct soap* soap, char* code, char* string, char* actor,
                    struct SOAP_ENV__Detail* detail, struct SOAP_ENV__Code* code12,
                    struct SOAP_ENV__Reason* reason, char* node, char* role,
                    struct SOAP_ENV__Detail* detail12) {
  tally.faults++;
  fprintf(stderr, "fault received: %s\n", string ? string : reason ? reason->SOAP_ENV__Text : "");
  return soap_send_empty_response(soap, 202);
}

// WCF tries to parse an empty 202 that has a Content-Type.
static int post_header(struct soap* soap, const char* key, const char* value) {
  if (soap->status == 202 && key && strcmp(key, "Content-Type") == 0) return SOAP_OK;
  return default_post_header(soap, key, value);
}

static int dispatch(struct soap* soap) {
  if (options.soap_version && soap->version != options.soap_version) {
    return soap->error = SOAP_VERSIONMISMATCH;
  }
  soap_serve_request(soap);
  after_response();
  return soap->error;
}

// soap_serve() frees nothing until the connection closes, so this loop replaces it.
static void* serve_connection(void* argument) {
  struct soap* soap = argument;
  do {
    soap->keep_alive = -1;
    if (soap_begin_serve(soap) == SOAP_OK && dispatch(soap) && soap->error < SOAP_STOP) {
      tally.faults++;
      soap_print_fault(soap, stderr);
      soap_send_fault(soap);
      break;
    }
    if (soap->error && soap->error < SOAP_STOP) break;
    soap_end(soap);
  } while (soap->keep_alive && soap_valid_socket(soap->socket) && !stopping);
  soap_end(soap);
  soap_free(soap);
  after_connection();
  return NULL;
}

static void on_signal(int number) { stopping = 1; }

static FILE* create_file(const char* path) {
  FILE* file = fopen(path, "w");
  if (!file) finish(false, "error=cannot write %s", path);
  setvbuf(file, NULL, _IOLBF, 0);
  return file;
}

static void start_listening(struct soap* listener) {
  if (!options.stock) {
    default_post_header = listener->fposthdr;
    listener->fposthdr = post_header;
  }
  tune_for_speed(listener);
  listener->bind_flags = SO_REUSEADDR;
  listener->accept_timeout = -100000;  // A negative value is in microseconds.
  int port;
  if (sscanf(options.url, "http://127.0.0.1:%5d", &port) != 1 ||
      !soap_valid_socket(soap_bind(listener, "127.0.0.1", port, 128))) {
    finish(false, "error=cannot listen at %s", options.url);
  }
}

static bool all_arrived(void) {
  return tally.delivered >= options.count && tally.terminated >= tally.created;
}

void serve(struct soap* listener) {
  signal(SIGTERM, on_signal);
  signal(SIGINT, on_signal);
  if (options.log) delivery_log = create_file(options.log);
  start_listening(listener);
  if (options.ready) fclose(create_file(options.ready));

  double deadline = now() + options.timeout;
  while (!stopping && now() < deadline && !(options.count && all_arrived())) {
    if (!soap_valid_socket(soap_accept(listener))) continue;
    pthread_t thread;
    struct soap* connection = soap_copy(listener);
    if (!connection || pthread_create(&thread, NULL, serve_connection, connection)) {
      finish(false, "error=cannot start a thread");
    }
    pthread_detach(thread);
  }
  bool complete = !options.count || (all_arrived() && tally.delivered == options.count);
  finish(complete && !tally.faults, "delivered=%ld sequences=%ld terminated=%ld faults=%ld",
         (long)tally.delivered, (long)tally.created, (long)tally.terminated, (long)tally.faults);
}
