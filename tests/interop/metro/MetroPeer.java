package interop;

import jakarta.xml.ws.Endpoint;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import javax.xml.transform.stream.StreamSource;
import sun.misc.Unsafe;

/** Metro as client and server. It takes every setting from the WSDL's policy. */
public final class MetroPeer extends Peer {
  public static void main(String[] args) throws Exception {
    System.setProperty("com.sun.xml.ws.monitoring.endpoint", "false");
    separateClients();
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

  @Override
  protected AutoCloseable publish(Map<String, String> options) throws IOException {
    var service = new OrdersService(appendTo(options.get("log")));
    Endpoint endpoint = Endpoint.create(options.get("binding"), service);
    String wsdl = options.get("wsdl");
    try (var document = URI.create(wsdl).toURL().openStream()) {
      endpoint.setMetadata(List.of(new StreamSource(document, wsdl)));
      endpoint.publish(options.get("url"));
    }
    return endpoint::stop;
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
