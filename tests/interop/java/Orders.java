package interop;

import jakarta.jws.Oneway;
import jakarta.jws.WebMethod;
import jakarta.jws.WebParam;
import jakarta.jws.WebResult;
import jakarta.jws.WebService;
import jakarta.xml.ws.WebFault;

/** The port type of orders.wsdl. */
@WebService(name = "Orders", targetNamespace = Orders.NS)
public interface Orders {
  String NS = "urn:example:orders";

  @Oneway
  @WebMethod(operationName = "Submit")
  void submit(@WebParam(name = "text", targetNamespace = NS) String text);

  @WebMethod(operationName = "Echo")
  @WebResult(name = "text", targetNamespace = NS)
  String echo(@WebParam(name = "text", targetNamespace = NS) String text);

  @WebMethod(operationName = "Reject")
  void reject(@WebParam(name = "text", targetNamespace = NS) String text) throws Rejected;

  @WebMethod(operationName = "EchoBinary")
  @WebResult(name = "data", targetNamespace = NS)
  byte[] echoBinary(@WebParam(name = "text", targetNamespace = NS) String text,
      @WebParam(name = "data", targetNamespace = NS) byte[] data);

  /** The declared application fault. Its detail is the text of the request. */
  @WebFault(name = "Rejected", targetNamespace = NS)
  class Rejected extends Exception {
    private static final long serialVersionUID = 1;
    private final String text;

    public Rejected(String message, String text) {
      super(message);
      this.text = text;
    }

    public String getFaultInfo() {
      return text;
    }
  }
}
