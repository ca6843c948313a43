package interop;

import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import com.sun.xml.ws.api.security.trust.WSTrustException;
import com.sun.xml.ws.api.security.trust.client.IssuedTokenManager;
import com.sun.xml.ws.security.IssuedTokenContext;
import com.sun.xml.ws.security.secconv.impl.client.SCTokenProviderImpl;
import com.sun.xml.wss.impl.callback.PasswordValidationCallback;
import jakarta.xml.ws.Endpoint;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import javax.net.ssl.SSLContext;
import javax.xml.transform.stream.StreamSource;
import sun.misc.Unsafe;

/**
 * Metro as client and server. It takes every setting from the WSDL's policy. With the
 * option sts, "serve" publishes a security token service.
 */
public final class MetroPeer extends Peer {
  /** Named by a secured service's policy. */
  public static final class Passwords implements PasswordValidationCallback.PasswordValidator {
    @Override
    public boolean validate(PasswordValidationCallback.Request request) {
      var login = (PasswordValidationCallback.PlainTextPasswordRequest) request;
      return "alice".equals(login.getUsername()) && "wonderland".equals(login.getPassword());
    }
  }

  public static void main(String[] args) throws Exception {
    System.setProperty("com.sun.xml.ws.monitoring.endpoint", "false");
    separateClients();
    separateSecurityContexts();
    new MetroPeer().obeyStandardInput();
  }

  /**
   * Metro holds one static lock while any client creates its sequence, and takes it for every
   * message, so one slow case would stall all the others. Our clients stand for separate processes
   * with one calling thread each, and need no lock.
   */
  private static void separateClients() throws ReflectiveOperationException {
    Field access = Unsafe.class.getDeclaredField("theUnsafe");
    access.setAccessible(true);
    Unsafe unsafe = (Unsafe) access.get(null);
    Field lock =
        Class.forName("com.sun.xml.ws.rx.rm.runtime.ClientTube").getDeclaredField("INIT_LOCK");
    unsafe.putObject(unsafe.staticFieldBase(lock), unsafe.staticFieldOffset(lock),
        new ReentrantReadWriteLock().readLock());
  }

  /**
   * Metro keeps the request for a security context in one static object, so a client may send
   * another's to its own service. Ours take turns.
   */
  @SuppressWarnings("unchecked")
  private static void separateSecurityContexts() throws ReflectiveOperationException {
    var inTurn = new SCTokenProviderImpl() {
      @Override
      public synchronized void issue(IssuedTokenContext context) throws WSTrustException {
        super.issue(context);
      }

      @Override
      public synchronized void renew(IssuedTokenContext context) throws WSTrustException {
        super.renew(context);
      }

      @Override
      public synchronized void cancel(IssuedTokenContext context) {
        super.cancel(context);
      }
    };
    Field field = IssuedTokenManager.class.getDeclaredField("itpMap");
    field.setAccessible(true);
    var providers = (Map<String, Object>) field.get(IssuedTokenManager.getInstance());
    providers.put("http://schemas.xmlsoap.org/ws/2005/02/sc", inTurn);
    providers.put("http://docs.oasis-open.org/ws-sx/ws-secureconversation/200512", inTurn);
  }

  @Override
  protected AutoCloseable publish(Map<String, String> options) throws Exception {
    Object service = options.containsKey("sts")
        ? new MetroSts()
        : new OrdersService(appendTo(options.get("log")));
    Endpoint endpoint = Endpoint.create(options.get("binding"), service);
    String wsdl = options.get("wsdl");
    try (var document = URI.create(wsdl).toURL().openStream()) {
      endpoint.setMetadata(List.of(new StreamSource(document, wsdl)));
      if (options.get("url").startsWith("https:")) {
        return publishOverTls(endpoint, URI.create(options.get("url")));
      }
      endpoint.publish(options.get("url"));
    }
    return endpoint::stop;
  }

  private static AutoCloseable publishOverTls(Endpoint endpoint, URI url) throws Exception {
    var server = HttpsServer.create(new InetSocketAddress(url.getHost(), url.getPort()), 16);
    server.setHttpsConfigurator(new HttpsConfigurator(SSLContext.getDefault()));
    server.setExecutor(Executors.newCachedThreadPool());
    endpoint.publish(server.createContext(url.getPath()));
    server.start();
    return () -> {
      endpoint.stop();
      server.stop(0);
    };
  }

  @Override
  protected Client connect(Map<String, String> options) throws IOException {
    Orders port = portOf(options.get("wsdl"));
    return new Client() {
      @Override
      public Orders port() {
        return port;
      }

      @Override
      public void finish() {
        release();
      }

      @Override
      public void release() {
        ((com.sun.xml.ws.Closeable) port).close();
      }
    };
  }
}
