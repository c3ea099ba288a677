# Prometheus alert rules for worldmesh. docs/metrics.md describes the metrics.
groups:
  - name: worldmesh
    rules:
      - alert: WorldmeshDown
        expr: up{job="worldmesh"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that the server is running, and that Prometheus has its admin token.

      - alert: WorldmeshNotTicking
        expr: rate(worldmesh_tick_seconds_count[1m]) == 0
        labels: {severity: critical}
        annotations:
          summary: "The world on {{ $labels.instance }} has stopped"
          description: One stuck region stops them all. If game code is stuck, the log and /readyz name the entity and the line.

      # A timestamp, since a process that starts after a crash begins with its counter at 1, which increase() misses.
      - alert: WorldmeshWentBack
        expr: time() - worldmesh_last_recovery_timestamp_seconds < 600
        labels: {severity: critical}
        annotations:
          summary: "The world on {{ $labels.instance }} has recovered from a failure"
          description: A process crashed or was cut off, and the ticks after the durable one are lost. The log has the cause.

      - alert: WorldmeshCertificateExpiring
        expr: worldmesh_certificate_expiry_timestamp_seconds - time() < 7 * 86400 and worldmesh_certificate_expiry_timestamp_seconds > 0
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within a week"
          description: Replace the files of server.cert_file and server.key_file. The server reads them without a restart.

      - alert: WorldmeshOwnershipConflict
        expr: increase(worldmesh_ownership_conflicts_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Two regions on {{ $labels.instance }} claimed one entity"
          description: This is a bug in the server. Run the audit command and report its output.

      - alert: WorldmeshGameTimeSlowed
        expr: avg_over_time(worldmesh_game_speed_ratio[1m]) < 0.95
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The game on {{ $labels.instance }} runs at {{ $value | humanizePercentage }} of its speed"
          description: The regions command shows which region is busy, and worldmesh_phase_seconds with what.

      - alert: WorldmeshStoreFailing
        expr: sum without (operation) (rate(worldmesh_store_errors_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Calls to the store fail on {{ $labels.instance }}"
          description: Logins and saves are at risk. Check Redis, or the disk of the data folder.

      - alert: WorldmeshDurableTickLagging
        expr: avg_over_time(worldmesh_durable_lag_seconds[1m]) > 10 * worldmesh_tick_period_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A crash of {{ $labels.instance }} would undo {{ $value | humanizeDuration }} of play"
          description: The store is slow or away for some node, or the nodes run different builds. Logouts wait as long.

      - alert: WorldmeshInvalidSave
        expr: increase(worldmesh_refusals_total{reason=~"invalid_save|unreadable"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A character could not be saved or loaded on {{ $labels.instance }}"
          description: See the server's log.

      - alert: WorldmeshSnapshotsThinned
        expr: avg_over_time(worldmesh_snapshot_share_ratio[1m]) < 0.95
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sends {{ $value | humanizePercentage }} of its snapshots"
          description: The server is overloaded, and game time slows next. Add cores or regions.

      - alert: WorldmeshMissingTicks
        expr: rate(worldmesh_missed_ticks_total[5m]) * worldmesh_tick_period_seconds > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses {{ $value | humanizePercentage }} of its time"
          description: If few ticks are over budget, look for a CPU quota or a busy neighbour on the machine.

      - alert: WorldmeshQueueDropping
        expr: increase(worldmesh_dropped_total{queue=~"commands|journal|service_calls"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.queue }} queue on {{ $labels.instance }} was full"
          description: Whatever empties it is too slow. That is a region, the store or a service.

      - alert: WorldmeshCallsStuck
        expr: worldmesh_outbox_oldest_call_seconds > 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A call to a service has waited {{ $value | humanizeDuration }} on {{ $labels.instance }}"
          description: Either the service keeps asking for another try, or the world cannot save and so releases no calls. The log says which.

      - alert: WorldmeshStoreSlow
        expr: histogram_quantile(0.99, rate(worldmesh_store_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.operation }} takes {{ $value | humanizeDuration }} on {{ $labels.instance }}"
          description: Ticks do not wait for the store, but logins do, and a crash would lose more.

      - alert: WorldmeshGameFaults
        expr: increase(worldmesh_faults_total[10m]) > 0 or increase(worldmesh_filter_panics_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Game code failed on {{ $labels.instance }}"
          description: For a fault, the server's log has the entity, the tick and the cause.

      - alert: WorldmeshQuarantine
        expr: max by (job) (worldmesh_quarantined) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} entities or players are in quarantine, since their game code did not return"
          description: The quarantine command shows the line and the state. Mend the game, then release or discard each.

      - alert: WorldmeshAbandonedCode
        expr: worldmesh_abandoned_calls > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Abandoned game code still runs on {{ $labels.instance }}"
          description: Each call may be using a core. Only a restart of that process ends it.

      - alert: WorldmeshFull
        expr: increase(worldmesh_refusals_total{reason="full"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is turning players away"
          description: Raise server.max_players if the ticks have room.
