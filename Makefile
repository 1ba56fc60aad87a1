# The modules with code of their own; tools/controlplane only pins programs.
MODULES := . examples/operator bench

GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
APIDIFF       := go run golang.org/x/exp/cmd/apidiff@v0.0.0-20261009195045-ca0d7ba23607

# The linter's cache holds absolute paths, so two checkouts must not share one.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint

# Each test package runs a control plane of its own, so few run at once.
TEST_FLAGS ?= -race -count=1 -p 2 -timeout 20m
MATRIX     ?= 1.29.4 1.34.3 1.37.2
SOAK       ?= 10m

each = for module in $(MODULES); do (cd $$module && $(1)) || exit 1; done

.PHONY: build programs test test-matrix soak lint vet bench api-check package-check

build: ## Build the command as bin/kubegone
	CGO_ENABLED=0 go build -o bin/kubegone ./cmd/kubegone

programs: ## Fetch or build the control plane, before go test starts its clock
	@go run ./internal/testing/testcluster/fetch >/dev/null

test: programs ## Run every test, on a real control plane, with the race detector
	@$(call each,go test $(TEST_FLAGS) ./...)

test-matrix: ## Run the tests on each supported Kubernetes; needs micromamba
	@for version in $(MATRIX); do \
		echo "== Kubernetes $$version"; \
		KUBEGONE_TEST_KUBERNETES=$$version $(MAKE) --no-print-directory test || exit 1; \
	done

soak: programs ## Run random faults over random objects for SOAK
	KUBEGONE_SOAK=$(SOAK) go test -count=1 -timeout 0 -v -run TestRandomFaults ./internal/e2e/faults

lint: ## Run golangci-lint, which also enforces the import order and dependency rule
	@$(call each,$(GOLANGCI_LINT) run --config $(CURDIR)/.golangci.yml ./...)

vet: ## Type-check everything, and see that go.mod is tidy
	@$(call each,go build -o /dev/null ./... && go vet ./... && go mod tidy -diff)

bench: programs ## Measure kubegone beside its peers; BENCH_FLAGS=-h lists the choices
	cd bench && go run . $(BENCH_FLAGS)

api-check: ## Fail if the public API is incompatible with that of commit BASE
	@APIDIFF="$(APIDIFF)" tools/api-check.sh "$(BASE)"

package-check: programs ## Install and import HEAD as a user would, and cross-build it
	go test -count=1 -timeout 30m -tags packaging ./internal/e2e/packaging
