GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

PLAYERS ?= 500
PAIRS ?= 5
PEERS_MODULES := tools/peers/node_modules/.package-lock.json

.PHONY: build run test lint bench-peers bench-feel

build:
	go build -o bin/worldmesh ./cmd/worldmesh

run: build
	bin/worldmesh serve --bots 25

test:
	WORLDMESH_REDIS_SERVER="$$(.ci/ensure-redis)" go test -race ./...

lint: $(GOLANGCI_LINT) $(PEERS_MODULES)
	go vet ./...
	GOOS=windows go vet ./...
	GOOS=darwin go vet ./...
	$(GOLANGCI_LINT) run
	cd tools/peers && npm run --silent lint

bench-peers: build $(PEERS_MODULES)
	cd tools/peers && npm run --silent build
	node tools/peers/dist/main.js --worldmesh bin/worldmesh --players $(PLAYERS) --pairs $(PAIRS)

bench-feel:
	go test ./cmd/worldmesh -run '^$$' -bench '^BenchmarkFeel$$' -benchtime 1x

$(PEERS_MODULES): tools/peers/package.json tools/peers/package-lock.json
	cd tools/peers && npm ci --loglevel=error

$(GOLANGCI_LINT):
	GOBIN="$(abspath $(dir $@))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
