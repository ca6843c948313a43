#include "peer.h"

#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>

#include "orders.nsmap"

enum { IO_TIMEOUT_SECONDS = 20 };

struct options options = {.sequences = 1, .timeout = 300, .rm = "?", .soap = "?", .pattern = "?"};

void finish(bool ok, const char* format, ...) {
  printf("%s gsoap-%s rm=%s soap=%s pattern=%s ", ok ? "OK" : "FAIL", options.role, options.rm,
         options.soap, options.pattern);
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  puts("");
  fflush(NULL);
  _exit(!ok);
}

static void require(bool condition, const char* what) {
  if (!condition) finish(false, "error=expected %s; see run.sh", what);
}

static bool is(const char* text, const char* word) { return strcmp(text, word) == 0; }

static long number(const char* text, long min, long max) {
  char* end;
  long value = strtol(text, &end, 10);
  if (end == text || *end || value < min || value > max) {
    finish(false, "error='%s' is not a number from %ld to %ld", text, min, max);
  }
  return value;
}

static void read_flags(int argc, char** argv) {
  static const struct option flags[] = {
      {"sequences", required_argument, NULL, 'n'}, {"size", required_argument, NULL, 's'},
      {"timeout", required_argument, NULL, 't'},   {"stock", no_argument, NULL, 'k'},
      {"forward", required_argument, NULL, 'f'},   {"log", required_argument, NULL, 'l'},
      {"ready", required_argument, NULL, 'r'},     {0}};
  for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
    require(flag != '?', "a known option");
    if (flag == 'n') options.sequences = number(optarg, 1, 256);
    if (flag == 's') options.size = number(optarg, 0, 1 << 26);
    if (flag == 't') options.timeout = number(optarg, 1, 86400);
    if (flag == 'k') options.stock = true;
    if (flag == 'f') options.forward = optarg;
    if (flag == 'l') options.log = optarg;
    if (flag == 'r') options.ready = optarg;
  }
}

void read_options(const char* role, int argc, char** argv) {
  options.role = role;
  read_flags(argc, argv);
  require(argc - optind == 5, "URL RM SOAP PATTERN COUNT");
  char** words = argv + optind;
  options.url = words[0];
  options.rm = words[1];
  options.soap = words[2];
  options.pattern = words[3];
  options.count = number(words[4], 0, 1000000000);
  options.soap_version = is(options.soap, "1.1") ? 1 : is(options.soap, "1.2") ? 2 : 0;
  options.one_way = is(options.pattern, "oneway") || is(options.pattern, "any");
  options.echo = is(options.pattern, "echo") || is(options.pattern, "any");
  require(options.soap_version || is(options.soap, "any"), "SOAP 1.1, 1.2 or any");
  require(options.one_way || options.echo, "oneway, echo or any");

  if (options.soap_version == 2) {  // soap_set_version() has no effect on a new context.
    namespaces[0].ns = "http://www.w3.org/2003/05/soap-envelope";
    namespaces[1].ns = "http://www.w3.org/2003/05/soap-encoding";
  }
  signal(SIGPIPE, SIG_IGN);
}

static SOAP_SOCKET (*default_open)(struct soap*, const char*, const char*, int);

// The plugins would connect to any ReplyTo, FaultTo or AcksTo that a message names.
static SOAP_SOCKET open_loopback(struct soap* soap, const char* url, const char* host, int port) {
  if (is(host, "127.0.0.1")) return default_open(soap, url, host, port);
  soap_set_receiver_error(soap, "refusing a host other than 127.0.0.1", NULL, SOAP_TCP_ERROR);
  return SOAP_INVALID_SOCKET;
}

struct soap* new_context(bool reliable) {
  static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;  // The plugins have no lock.
  pthread_mutex_lock(&registering);
  struct soap* soap = soap_new1(SOAP_IO_KEEPALIVE | SOAP_C_UTFSTRING | SOAP_XML_TREE);
  if (!soap) abort();
  if (reliable && (soap_register_plugin(soap, soap_wsa) || soap_register_plugin(soap, soap_wsrm))) {
    abort();
  }
  soap->connect_timeout = soap->send_timeout = soap->recv_timeout = IO_TIMEOUT_SECONDS;
  soap->max_keep_alive = 0;  // The default closes a connection after 100 messages.
  default_open = soap->fopen;
  soap->fopen = open_loopback;
  pthread_mutex_unlock(&registering);
  return soap;
}

void tune_for_speed(struct soap* soap) {
  soap_set_omode(soap, SOAP_IO_STORE);
  soap->send_timeout = soap->recv_timeout = 0;
}

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}
