package interop;

import jakarta.xml.ws.BindingProvider;
import java.io.File;
import java.net.URI;
import java.security.KeyStore;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import javax.net.ssl.KeyManagerFactory;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.CallbackHandler;
import org.apache.cxf.Bus;
import org.apache.cxf.configuration.jsse.TLSServerParameters;
import org.apache.cxf.frontend.ClientProxy;
import org.apache.cxf.helpers.DOMUtils;
import org.apache.cxf.jaxws.EndpointImpl;
import org.apache.cxf.message.Message;
import org.apache.cxf.message.MessageContentsList;
import org.apache.cxf.phase.AbstractPhaseInterceptor;
import org.apache.cxf.phase.Phase;
import org.apache.cxf.security.transport.TLSSessionInfo;
import org.apache.cxf.transport.http_jetty.JettyHTTPServerEngineFactory;
import org.apache.cxf.ws.policy.AssertionInfoMap;
import org.apache.cxf.ws.security.policy.PolicyUtils;
import org.apache.wss4j.common.WSS4JConstants;
import org.apache.wss4j.common.ext.WSPasswordCallback;
import org.apache.wss4j.dom.validate.KerberosTokenValidator;

/** Gives CXF its keys. Its Basic Security Profile checks and its replay caches stay on. */
final class CxfSecurity {
  private static final String STORE_PASSWORD = "changeit";
  private static final String PRINCIPAL = "host@127.0.0.1";

  private CxfSecurity() {}

  static void protect(Bus bus, EndpointImpl endpoint, URI url, String keys) throws Exception {
    endpoint.setProperties(settings(keys, "service", "useReqSigCert"));
    if (url.getScheme().equals("https")) {
      char[] password = STORE_PASSWORD.toCharArray();
      var own = KeyManagerFactory.getInstance("PKIX");
      own.init(KeyStore.getInstance(new File(keys), password), password);
      var tls = new TLSServerParameters();
      tls.setKeyManagers(own.getKeyManagers());
      bus.getExtension(JettyHTTPServerEngineFactory.class)
          .setTLSServerParametersForPort(url.getHost(), url.getPort(), tls);
      bus.getInInterceptors().add(new LateTlsCheck());
    }
  }

  static void protect(Bus bus, Orders port, String keys) {
    Map<String, Object> settings = settings(keys, "client", "service");
    ((BindingProvider) port).getRequestContext().putAll(settings);
    // RM's own messages do not always see the request context.
    ClientProxy.getClient(port).getEndpoint().putAll(settings);
    bus.getOutInterceptors().add(new NameContext());
  }

  private static Map<String, Object> settings(String keys, String self, String partner) {
    var store = new Properties();
    store.put("org.apache.wss4j.crypto.merlin.keystore.type", "PKCS12");
    store.put("org.apache.wss4j.crypto.merlin.keystore.password", STORE_PASSWORD);
    store.put("org.apache.wss4j.crypto.merlin.keystore.file", keys);
    CallbackHandler passwords = callbacks -> {
      for (Callback callback : callbacks) {
        var asked = (WSPasswordCallback) callback;
        asked.setPassword("alice".equals(asked.getIdentifier()) ? "wonderland" : STORE_PASSWORD);
      }
    };
    var tickets = new KerberosTokenValidator();
    tickets.setContextName(self);
    tickets.setServiceName(PRINCIPAL);
    var all = new HashMap<String, Object>();
    // The suffix .sct names the settings of the bootstrap exchange.
    for (String suffix : List.of("", ".sct")) {
      all.put("security.callback-handler" + suffix, passwords);
      all.put("security.username" + suffix, "alice");
      all.put("security.signature.username" + suffix, self);
      all.put("security.signature.properties" + suffix, store);
      all.put("security.encryption.username" + suffix, partner);
      all.put("security.encryption.properties" + suffix, store);
      all.put("ws-security.kerberos.jaas.context" + suffix, self);
      all.put("ws-security.kerberos.spn" + suffix, PRINCIPAL);
      all.put("ws-security.bst.validator" + suffix, tickets);
    }
    return all;
  }

  /** Without an action in the Content-Type, CXF picks the bootstrap policy after its TLS check. */
  private static final class LateTlsCheck extends AbstractPhaseInterceptor<Message> {
    LateTlsCheck() {
      super(Phase.PRE_LOGICAL);
    }

    @Override
    public void handleMessage(Message message) {
      var assertions = message.get(AssertionInfoMap.class);
      if (assertions != null && message.get(TLSSessionInfo.class) != null) {
        PolicyUtils.assertPolicy(assertions, "HttpsToken");
      }
    }
  }

  /** CXF never names its security context in CreateSequence. This does it for CXF. */
  private static final class NameContext extends AbstractPhaseInterceptor<Message> {
    NameContext() {
      super(Phase.PRE_STREAM);
    }

    @Override
    @SuppressWarnings("unchecked")
    public void handleMessage(Message message) {
      var arguments = MessageContentsList.getContentsList(message);
      Object body = arguments == null || arguments.isEmpty() ? null : arguments.get(0);
      String context = (String) message.getContextualProperty("ws-security.token.id");
      if (context == null || body == null
          || !body.getClass().getSimpleName().equals("CreateSequenceType")) {
        return;
      }
      var document = DOMUtils.createDocument();
      var reference = document.createElementNS(WSS4JConstants.WSSE_NS, "o:Reference");
      reference.setAttribute("URI", context);
      var str = document.createElementNS(WSS4JConstants.WSSE_NS, "o:SecurityTokenReference");
      str.appendChild(reference);
      try {
        ((List<Object>) body.getClass().getMethod("getAny").invoke(body)).add(str);
      } catch (ReflectiveOperationException e) {
        throw new IllegalStateException(e);
      }
    }
  }
}
