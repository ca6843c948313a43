package interop;

import jakarta.jws.WebService;
import java.util.function.Consumer;

/** The application behind a peer's RM destination. It passes on the text of every call. */
@WebService(endpointInterface = "interop.Orders", targetNamespace = Orders.NS,
    serviceName = "OrdersService", portName = "OrdersPort")
public class OrdersService implements Orders {
  private final Consumer<String> deliver;

  public OrdersService(Consumer<String> deliver) {
    this.deliver = deliver;
  }

  @Override
  public void submit(String text) {
    deliver.accept(text);
  }

  @Override
  public String echo(String text) {
    deliver.accept(text);
    return text;
  }

  @Override
  public void reject(String text) throws Rejected {
    deliver.accept(text);
    throw new Rejected("The order was rejected", text);
  }

  @Override
  public byte[] echoBinary(String text, byte[] data) {
    deliver.accept(text);
    return data;
  }
}
