version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        # The tick is a pure step: it knows no network, store or metrics.
        pure:
          files:
            - "**/region/**"
            - "**/handoff/**"
            - "**/internal/{base/codec,base/ident,base/schema,base/rangefilter,world,border,tickio,replication}/**"
            - "!**/region/regiontest/**"
            - "!$test"
          deny:
            - { pkg: net, desc: the tick does no I/O }
            - { pkg: os, desc: the tick does no I/O }
            - { pkg: github.com/quic-go, desc: the tick does no I/O }
            - { pkg: github.com/redis, desc: the tick does no I/O }
            - { pkg: go.etcd.io/bbolt, desc: the tick does no I/O }
            - { pkg: github.com/prometheus, desc: the tick reports to its driver }
            - { pkg: github.com/worldmesh/worldmesh/shard, desc: the shard drives the tick }
            - { pkg: github.com/worldmesh/worldmesh/transport, desc: the tick does no I/O }
        quic:
          # echo is the yardstick of "bench net": quic-go with none of the transport.
          files: ["!**/transport/**", "!**/tools/internal/echo/**"]
          deny:
            - { pkg: github.com/quic-go, desc: only transport speaks QUIC }
        game:
          files: ["**/cmd/worldmesh/internal/game/**"]
          deny:
            - { pkg: github.com/worldmesh/worldmesh/internal, desc: the reference game uses the public API alone }
    forbidigo:
      analyze-types: true
      forbid:
        - { pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: the tick reads no clock }
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^(region|handoff|cmd/worldmesh/internal/game|internal/(base/(codec|ident|schema|rangefilter)|world|border|tickio|session|replication))/
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable: [gofmt]
