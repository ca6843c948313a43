# Prometheus alert rules, for a scrape job named rmproxy. docs/operations.md has each remedy.
groups:
  - name: rmproxy
    rules:
      - alert: RmproxyDown
        expr: up{job="rmproxy"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}

      - alert: RmproxyStoreDown
        expr: rmproxy_store_up == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "The store has failed, so nothing is accepted or sent"}

      - alert: RmproxyDiskLow
        expr: rmproxy_store_disk_low == 1
        labels: {severity: critical}
        annotations: {summary: "The disk is nearly full, so new messages are refused"}

      - alert: RmproxyDiskFilling
        expr: predict_linear(rmproxy_store_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "At this rate the disk is full within four hours"}

      - alert: RmproxyLaneBlocked
        expr: rmproxy_blocked_lanes > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.endpoint }} waits until a message is retried or discarded"}

      - alert: RmproxyBacklogOld
        expr: rmproxy_oldest_message_age_seconds > 900 unless rmproxy_endpoint_paused == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.endpoint }} has a message waiting for {{ $value | humanizeDuration }}"}

      - alert: RmproxyTargetFailing
        expr: rmproxy_endpoint_failing == 1 unless rmproxy_endpoint_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.endpoint }} cannot deliver to its target"}

      - alert: RmproxyTargetSlow
        expr: rmproxy_endpoint_slow == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.endpoint }} waits long for its target to answer"}

      - alert: RmproxyMessagesSetAside
        expr: rmproxy_messages{state=~"dead|in_doubt|unmatched|expired"} > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.endpoint }} has {{ $value }} in state {{ $labels.state }}"}

      - alert: RmproxyGapOpen
        expr: rmproxy_messages{state="held"} > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.endpoint }} holds messages past a gap"}

      - alert: RmproxyEndpointPaused
        expr: rmproxy_endpoint_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.endpoint }} has been paused for an hour"}

      - alert: RmproxyEndpointRemoved
        expr: rmproxy_endpoint_removed == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.endpoint }} has messages but is no longer configured"}

      - alert: RmproxyCertificateExpiring
        expr: rmproxy_certificates_expiring > 0
        labels: {severity: warning}
        annotations: {summary: "A certificate is about to expire, or has; rmproxy status names it"}

      - alert: RmproxyReloadFailed
        expr: rmproxy_reload_failed == 1
        labels: {severity: warning}
        annotations: {summary: "The configuration was refused, and a restart would fail on it"}
