E2E := internal/e2e

# For example: make e2e PKG=./faults/ TESTFLAGS='-v -run Outage'
PKG ?= ./...
TESTFLAGS ?= -race
BENCH ?= .
BENCHTIME ?= 300ms
ROUNDS ?= 6
SYSTEMS ?= linux windows darwin

# One version for both ways of installing it, so that every machine finds the same faults.
LINT_VERSION := 2.12.2
LINT_HOME := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/proxool/golangci-lint-$(LINT_VERSION)
GOLANGCI_LINT ?= $(LINT_HOME)/bin/golangci-lint

.PHONY: test unit e2e servers lint bench report faults cross
.NOTPARALLEL:

test: unit e2e

unit:
	go test $(TESTFLAGS) ./...

# One package at a time, as some tests are sensitive to load.
e2e: servers
	go -C $(E2E) test -p 1 -count 1 $(TESTFLAGS) $(PKG)

servers:
	@.ci/install-servers

# Rounds, not -count, so that a change in the machine's speed falls on every pool alike.
bench: servers
	@for round in $$(seq $(ROUNDS)); do \
		go -C $(E2E) test -p 1 -run '^$$' -bench '$(BENCH)' -benchtime $(BENCHTIME) -benchmem -timeout 0 ./bench/... || exit; \
	done

# make bench > bench.txt && make report < bench.txt
report:
	@go -C $(E2E) run ./bench/report -chart $(CURDIR)/docs/img/performance.svg

# The table in docs/reliability.md. It takes five minutes.
faults: servers
	@go -C $(E2E) test ./faults -run TestTable -table -v -timeout 20m | grep '^|'

cross:
	for os in $(SYSTEMS); do CGO_ENABLED=0 GOOS=$$os go build $(PKG) || exit; done

lint: $(GOLANGCI_LINT)
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "run gofmt -w on:" $$files; exit 1; }
	go vet ./...
	go -C $(E2E) vet ./...
	$(GOLANGCI_LINT) run
	cd $(E2E) && $(GOLANGCI_LINT) run

# conda-forge's build takes seconds to fetch; compiling takes minutes.
$(LINT_HOME)/bin/golangci-lint:
	command -v micromamba >/dev/null && micromamba create -qy -p $(LINT_HOME) -c conda-forge golangci-lint=$(LINT_VERSION) || \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
