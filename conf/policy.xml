<?xml version="1.0" encoding="UTF-8"?>
<!-- WS-RM 1.1 over WS-Addressing 2005/08, exactly once and in order. RM 1.1 has no timers of its
     own; these two are WCF's. -->
<wsp:Policy xmlns:wsp="http://www.w3.org/ns/ws-policy"
            xmlns:wsam="http://www.w3.org/2007/05/addressing/metadata"
            xmlns:wsrmp="http://docs.oasis-open.org/ws-rx/wsrmp/200702"
            xmlns:netrmp="http://schemas.microsoft.com/ws-rx/wsrmp/200702">
  <wsam:Addressing>
    <wsp:Policy/>
  </wsam:Addressing>
  <wsrmp:RMAssertion>
    <wsp:Policy>
      <wsrmp:DeliveryAssurance>
        <wsp:Policy>
          <wsrmp:ExactlyOnce/>
          <wsrmp:InOrder/>
        </wsp:Policy>
      </wsrmp:DeliveryAssurance>
    </wsp:Policy>
    <netrmp:InactivityTimeout Milliseconds="600000"/>
    <netrmp:AcknowledgementInterval Milliseconds="200"/>
  </wsrmp:RMAssertion>
</wsp:Policy>
