package interop;

import com.sun.xml.ws.security.trust.sts.BaseSTSImpl;
import jakarta.annotation.Resource;
import jakarta.xml.ws.Provider;
import jakarta.xml.ws.WebServiceContext;
import jakarta.xml.ws.WebServiceProvider;
import jakarta.xml.ws.handler.MessageContext;
import javax.xml.transform.Source;

/** Metro's security token service, under the names of the orders contract. */
@WebServiceProvider(
    targetNamespace = Orders.NS, serviceName = "OrdersService", portName = "OrdersPort")
public final class MetroSts extends BaseSTSImpl implements Provider<Source> {
  @Resource private WebServiceContext call;

  @Override
  protected MessageContext getMessageContext() {
    return call.getMessageContext();
  }
}
