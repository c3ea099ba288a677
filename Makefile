GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

PLAYERS ?= 500
PAIRS ?= 5
SOAK ?= 15m
PURCHASES ?= 10000
KILLS ?= 50
HEROES ?= 300
SEEDS ?= 10000
SEED ?= 1
PEERS_MODULES := tools/peers/node_modules/.package-lock.json
WEB_MODULES := transport/web/node_modules/.package-lock.json

.PHONY: build run cluster web check test test-web lint soak bench-peers bench-feel

build:
	go build -o bin/worldmesh ./cmd/worldmesh

# optimised compiles bin/worldmesh again, guided by a profile of its server under load.
.PHONY: optimised
optimised: build
	bin/worldmesh bench net --players $(PLAYERS) --server-profile bin/server.prof
	go build -pgo bin/server.prof -o bin/worldmesh ./cmd/worldmesh

.PHONY: dist
dist: PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
dist:
	tools/dist $(PLATFORMS)

run: build
	bin/worldmesh serve --bots 25

# The built pages are committed, so that building the server needs Go alone.
web: $(WEB_MODULES)
	cd transport/web && npm run --silent pages

cluster: build
	tools/cluster

# The packages whose tests take seconds, and need neither Redis nor a browser.
QUICK := . ./handoff ./region/geom ./region/terrain ./region/regiontest ./cmd/internal/... ./internal/audit \
	./internal/base/... ./internal/border ./internal/cluster/rpc ./internal/engine ./internal/node/... ./internal/ops/... \
	./internal/persist/... ./internal/protocol ./internal/replication ./internal/session ./internal/world/... ./transport/client

# For each edit. `make lint test` adds the other systems, the race detector and the slow tests.
check: $(GOLANGCI_LINT) $(WEB_MODULES)
	$(GOLANGCI_LINT) run
	cd transport/web && npm run --silent lint
	go test $(QUICK)

# These step their worlds on one goroutine, where the race detector finds nothing and takes ten times as long.
# The packages keep its checks of unsafe pointers.
SEQUENTIAL := ./tools/internal/sim ./cmd/worldmesh/internal/game ./internal/harness/local
# So do these tests. In the second, bbolt allocates what damaged pages claim, which the detector turns into gigabytes.
SEQUENTIAL_TESTS := 'TestFeelOnABadLink|TestDamageToAnyPage'

# The driver comes first: if it has to be fetched, the Chromium that fits it comes too.
test: test-web
	go test -gcflags='./...=-d=checkptr' $(SEQUENTIAL)
	go test -run $(SEQUENTIAL_TESTS) ./cmd/worldmesh ./internal/store/backend
	WORLDMESH_TEST_CHROMEDRIVER="$$(.ci/ensure-browser chromedriver)" WORLDMESH_CHROMIUM="$$(.ci/ensure-browser chromium)" \
	WORLDMESH_FIREFOX="$$(.ci/ensure-browser firefox)" WORLDMESH_REDIS_SERVER="$$(.ci/ensure-redis)" \
	go test -race -timeout 30m -skip $(SEQUENTIAL_TESTS) $$(go list ./... | grep -vxF "$$(go list $(SEQUENTIAL))")

ifneq ($(shell command -v npm),)
test-web: $(WEB_MODULES)
	cd transport/web && npm test --silent
else
test-web:
	@echo "No Node.js: the TypeScript tests are skipped (with CI=true that fails). Install Node.js 20 or later." >&2
	@test "$$CI" != true
endif

lint: $(GOLANGCI_LINT) $(PEERS_MODULES) $(WEB_MODULES)
	go vet ./...
	GOOS=windows go vet ./...
	GOOS=darwin go vet ./...
	$(GOLANGCI_LINT) run
	cd tools/peers && npm run --silent lint
	cd transport/web && npm run --silent lint

.PHONY: test-c lint-c fuzz-c c-quic
test: test-c
lint: lint-c
test-c lint-c fuzz-c:
	.ci/ensure-c $(MAKE) -C clients/c $(@:-c=)

# The QUIC library alone, for the C# client.
c-quic:
	.ci/ensure-c $(MAKE) -C clients/c quic

.PHONY: test-csharp lint-csharp
test: test-csharp
lint: lint-csharp
test-csharp:
	clients/csharp/tasks test
	clients/csharp/tasks pack

lint-csharp:
	clients/csharp/tasks build

soak:
	go test ./cmd/worldmesh -run '^TestSoak$$' -v -count 1 -timeout 0 -soak $(SOAK) -soak-players 300

.PHONY: dungeons
dungeons:
	go test ./cmd/worldmesh -run '^TestHeroesAndItems' -v -count 1 -timeout 0 -heroes $(HEROES)

.PHONY: seeds
seeds: build
	bin/worldmesh sim --nodes 4 --faults --players 8 --monsters 16 --ticks 200 --pattern border --seed $(SEED) --seeds $(SEEDS)

.PHONY: purchases
purchases:
	go test ./cmd/worldmesh -run '^TestPurchasesAndGrants' -v -count 1 -timeout 0 -purchases $(PURCHASES) -purchase-kills $(KILLS)

bench-peers: build $(PEERS_MODULES)
	cd tools/peers && npm run --silent build
	node tools/peers/dist/main.js --worldmesh bin/worldmesh --players $(PLAYERS) --pairs $(PAIRS)

bench-feel:
	go test ./cmd/worldmesh -run '^$$' -bench '^BenchmarkFeel$$' -benchtime 1x

.PHONY: bench-operations
bench-operations: COUNT ?= 3
bench-operations: $(WEB_MODULES)
	go test ./cmd/worldmesh -run '^$$' -bench '^BenchmarkOperations$$' -benchtime 1x -count $(COUNT) -timeout 30m
	go test ./clients -run '^$$' -bench '^BenchmarkDecoding$$' -benchtime 1x -count $(COUNT)

%/node_modules/.package-lock.json: %/package.json %/package-lock.json
	cd $* && npm ci --ignore-scripts --loglevel=error

$(GOLANGCI_LINT):
	GOBIN="$(abspath $(dir $@))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
