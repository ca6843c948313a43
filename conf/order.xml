<?xml version="1.0" encoding="UTF-8"?>
<!-- A message to try on message-box.toml. -->
<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">
  <s:Body>
    <Submit xmlns="urn:example:orders">
      <id>1042</id>
      <shipTo><street>Storgata 1</street><city>Oslo</city></shipTo>
    </Submit>
  </s:Body>
</s:Envelope>
