package interop;

import java.io.IOException;
import java.net.URI;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.cxf.Bus;
import org.apache.cxf.BusFactory;
import org.apache.cxf.frontend.ClientProxy;
import org.apache.cxf.jaxws.EndpointImpl;
import org.apache.cxf.service.model.EndpointInfo;
import org.apache.cxf.transport.DestinationFactoryManager;
import org.apache.cxf.transport.http.HTTPConduit;
import org.apache.cxf.transport.http_jetty.JettyHTTPServerEngineFactory;
import org.apache.cxf.ws.rm.RMConfiguration.DeliveryAssurance;
import org.apache.cxf.ws.rm.RMManager;
import org.apache.cxf.ws.rm.persistence.jdbc.RMTxStore;

/**
 * Apache CXF as client and server. Each gets its own bus, because RM settings are per bus.
 *
 * More options for "call": addressing, the namespace to use with RM 1.0; listen and callback, the
 * decoupled endpoint's own address and the one that it gives its partner.
 * For "serve": ordered, true or false. With forward and store in place of log, it is a gateway to
 * the plain service that the WSDL at forward describes, with its Derby database in store.
 * For both: keys, the key store that a security policy needs.
 */
public final class CxfPeer extends Peer {
  public static void main(String[] args) throws IOException {
    new CxfPeer().obeyStandardInput();
  }

  @Override
  protected AutoCloseable publish(Map<String, String> options) throws Exception {
    Consumer<String> deliver = options.containsKey("forward")
        ? plainPort(options.get("forward"))::submit
        : appendTo(options.get("log"));
    Bus bus = newBus();
    RMManager manager = bus.getExtension(RMManager.class);
    // An RM 1.0 policy cannot ask for this, and the default is at least once, in any order.
    manager.getConfiguration().setDeliveryAssurance(DeliveryAssurance.EXACTLY_ONCE);
    manager.getConfiguration().setInOrder(Boolean.parseBoolean(options.get("ordered")));
    if (options.containsKey("store")) {
      manager.setStore(derbyStore(options.get("store")));
    }
    var endpoint = new EndpointImpl(
        bus, new OrdersService(deliver), options.get("binding"), options.get("wsdl"));
    if (options.containsKey("keys")) {
      manager.getConfiguration().setRM10AddressingNamespace(options.get("addressing"));
      CxfSecurity.protect(bus, endpoint, URI.create(options.get("url")), options.get("keys"));
    }
    endpoint.publish(options.get("url"));
    return () -> {
      endpoint.stop();
      shutDown(manager, options.get("url"));
    };
  }

  @Override
  protected Client connect(Map<String, String> options) throws Exception {
    Bus bus = newBus();
    RMManager manager = bus.getExtension(RMManager.class);
    if (options.containsKey("addressing")) {
      manager.getConfiguration().setRM10AddressingNamespace(options.get("addressing"));
    }
    Orders port = portOf(options.get("wsdl"));
    if (options.containsKey("keys")) {
      CxfSecurity.protect(bus, port, options.get("keys"));
    }
    if (options.containsKey("listen")) {
      decouple(bus, port, options.get("listen"), options.get("callback"));
    }
    return new Client() {
      private volatile boolean released;

      @Override
      public Orders port() {
        return port;
      }

      // Closing the client would cancel the retransmissions that are still due.
      @Override
      public void finish() throws Exception {
        while (!released && !manager.getRetransmissionQueue().isEmpty()) {
          Thread.sleep(50);
        }
        ((AutoCloseable) port).close();
      }

      @Override
      public void release() {
        released = true;
        shutDown(manager, options.get("listen"));
      }
    };
  }

  private static Bus newBus() {
    Bus bus = BusFactory.newInstance().createBus();
    BusFactory.setThreadDefaultBus(bus);
    return bus;
  }

  private static Orders plainPort(String wsdl) throws IOException {
    newBus();
    return portOf(wsdl);
  }

  private static RMTxStore derbyStore(String folder) {
    var store = new RMTxStore();
    store.setUrl("jdbc:derby:" + folder + ";create=true");
    store.init();
    return store;
  }

  /**
   * The partner is told another address than CXF listens on, so that a test link can sit between.
   */
  private static void decouple(Bus bus, Orders port, String listen, String callback)
      throws Exception {
    var info = new EndpointInfo();
    info.setAddress(listen);
    bus.getExtension(DestinationFactoryManager.class)
        .getDestinationFactoryForUri(listen)
        .getDestination(info, bus)
        .getAddress()
        .getAddress()
        .setValue(callback);
    ((HTTPConduit) ClientProxy.getClient(port).getConduit())
        .getClient()
        .setDecoupledEndpoint(listen);
  }

  /** Shutting the bus down would also stop the listeners that other buses are just starting. */
  private static void shutDown(RMManager manager, String listening) {
    manager.shutdown();
    if (listening != null) {
      JettyHTTPServerEngineFactory.destroyForPort(URI.create(listening).getPort());
    }
  }
}
