package interop;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.xml.ws.Service;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import javax.xml.namespace.QName;

/**
 * One long-lived process that runs many servers and clients of a JAX-WS stack at once.
 *
 * Each line of standard input is "ID COMMAND name=value&..." and runs on its own thread. Its answer
 * is "ID OK" or "ID FAIL reason". The process ends with its input.
 *
 *   serve  name, url, wsdl, binding, log   publish the service; append each call's text to log
 *   call   name, wsdl, exchange, count     send "NAME-1" to "NAME-count", check replies, close
 *   stop   name                            end that server, or abandon that client
 *
 * The exchange "mixed" is one-way and echo in turn. With pause, a call rests that many milliseconds
 * between messages; with size, it pads each text in front to that length.
 *
 * Versions, policy and the address to call all come from the WSDL.
 */
public abstract class Peer {
  protected static final QName SERVICE = new QName(Orders.NS, "OrdersService");

  /** A client's port, and how its stack ends the conversation. */
  protected interface Client {
    Orders port();

    /** Ends the sequence, as an application that wants everything delivered would. */
    void finish() throws Exception;

    /** Frees what is left, whether or not the sequence was finished. */
    void release();
  }

  private final Map<String, AutoCloseable> running = new ConcurrentHashMap<>();

  protected abstract AutoCloseable publish(Map<String, String> options) throws Exception;

  protected abstract Client connect(Map<String, String> options) throws Exception;

  protected static Orders portOf(String wsdl) throws IOException {
    return Service.create(URI.create(wsdl).toURL(), SERVICE).getPort(Orders.class);
  }

  protected static Consumer<String> appendTo(String log) {
    return text -> {
      try {
        Files.writeString(Path.of(log), text + "\n", StandardOpenOption.APPEND);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    };
  }

  protected void obeyStandardInput() throws IOException {
    PrintStream answers = System.out;
    System.setOut(System.err);
    var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = input.readLine()) != null;) {
      String[] words = line.split(" ");
      new Thread(() -> answers.println(words[0] + " " + answer(words[1], words[2]))).start();
    }
    // An orderly exit would wait for every abandoned sequence to be closed.
    Runtime.getRuntime().halt(0);
  }

  private String answer(String command, String query) {
    Map<String, String> options = new HashMap<>();
    for (String pair : query.split("&")) {
      String[] parts = pair.split("=", 2);
      options.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
    }
    try {
      switch (command) {
        case "serve" -> running.put(options.get("name"), publish(options));
        case "call" -> call(options);
        case "stop" -> stop(options.get("name"));
        default -> throw new IllegalArgumentException("unknown command " + command);
      }
      return "OK";
    } catch (Exception | LinkageError | AssertionError failure) {
      failure.printStackTrace();
      return "FAIL " + describe(failure).replaceAll("\\s+", " ");
    }
  }

  private static String describe(Throwable failure) {
    Throwable cause = failure.getCause();
    return failure.getMessage() + (cause == null ? "" : " <- " + describe(cause));
  }

  private void stop(String name) throws Exception {
    AutoCloseable party = running.remove(name);
    if (party != null) {
      party.close();
    }
  }

  private void call(Map<String, String> options) throws Exception {
    String name = options.get("name");
    Client client = connect(options);
    running.put(name, client::release);
    int size = Integer.parseInt(options.getOrDefault("size", "0"));
    for (int n = 1; n <= Integer.parseInt(options.get("count")); n++) {
      if (n > 1 && options.containsKey("pause")) {
        Thread.sleep(Long.parseLong(options.get("pause")));
      }
      String exchange = options.get("exchange");
      if (exchange.equals("mixed")) {
        exchange = n % 2 == 1 ? "oneway" : "echo";
      }
      String text = name + "-" + n;
      try {
        send(client.port(), exchange, "x".repeat(Math.max(0, size - text.length())) + text);
      } catch (RuntimeException e) {
        throw new IOException("message " + n, e);
      }
    }
    client.finish();
  }

  private static void send(Orders port, String exchange, String text) {
    switch (exchange) {
      case "oneway" -> port.submit(text);
      case "echo" -> expect(text, port.echo(text));
      case "fault" -> expect(text, rejection(port, text));
      case "mtom" -> {
        byte[] data = new byte[8192]; // Above the size that either stack would inline.
        new Random(text.hashCode()).nextBytes(data);
        if (!Arrays.equals(data, port.echoBinary(text, data))) {
          throw new IllegalStateException("the reply holds other bytes");
        }
      }
      default -> throw new IllegalArgumentException("unknown exchange " + exchange);
    }
  }

  private static String rejection(Orders port, String text) {
    try {
      port.reject(text);
      return "no fault";
    } catch (Orders.Rejected fault) {
      return fault.getFaultInfo();
    }
  }

  private static void expect(String sent, String received) {
    if (!sent.equals(received)) {
      throw new IllegalStateException("the reply to " + sent + " was " + received);
    }
  }
}
