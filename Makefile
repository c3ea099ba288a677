GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

.PHONY: build run test lint bench-peers

build:
	go build -o bin/worldmesh ./cmd/worldmesh

run: build
	bin/worldmesh serve --bots 25

test:
	WORLDMESH_REDIS_SERVER="$$(.ci/ensure-redis)" go test -race ./...

lint: $(GOLANGCI_LINT)
	go vet ./...
	GOOS=windows go vet ./...
	GOOS=darwin go vet ./...
	$(GOLANGCI_LINT) run

$(GOLANGCI_LINT):
	GOBIN="$(abspath $(dir $@))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
