# The modules with code of their own; tools/controlplane only pins programs.
MODULES := . examples/operator bench

# The latest release, whose public API has to keep working.
BASE ?= 4222b73

# Tests run on the oldest client-go that is supported, and the rest on the newest.
FLOOR  := GOWORK=$(CURDIR)/tools/floor.work
NEWEST := GOWORK=$(CURDIR)/tools/newest.work
# The go command that builds and runs the tests.
TEST_GO ?= go

GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
APIDIFF       := go run golang.org/x/exp/cmd/apidiff@v0.0.0-20261009195045-ca0d7ba23607

# The linter's cache holds absolute paths, so two checkouts must not share one. It is
# kept outside the checkout, so that a fresh clone in the same place finds it warm.
export GOLANGCI_LINT_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kubegone/lint$(CURDIR)

# Tests mostly wait, so more packages run at once than CI has cores. The compiler
# and the linker give way to them, since tests have deadlines.
TEST_FLAGS ?= -count=1 -p 4 -toolexec nice -vet=off -timeout 20m
TESTS      ?= work
MATRIX     ?= 1.29.4 1.34.3 1.37.2
SOAK       ?= 10m
TRIALS     ?= 1000
SEED       ?= $(shell date +%s)

# Property tests make the same choices in every run. Only the soak draws new ones.
export RAPID_SEED ?= 1

.PHONY: build programs test test-race test-newest test-matrix soak lint vet bench api-check dist package-check

build: ## Build the command as bin/kubegone
	CGO_ENABLED=0 go build -o bin/kubegone ./cmd/kubegone

programs: ## Fetch or build the control plane, before go test starts its clock
	@$(FLOOR) $(TEST_GO) build -o .cache/bin/ ./internal/testing/testcluster/...
	@.cache/bin/fetch >/dev/null

# With a higher GOGC, the linker and the tests spend less time collecting garbage.
test: programs ## Run the tests on real control planes; TESTS chooses among them
	$(FLOOR) GOGC=400 .cache/bin/withpool $(TEST_GO) test $(TEST_FLAGS) $(TESTS)

test-race: programs ## Run them with the race detector, which needs a C compiler
	$(FLOOR) .cache/bin/withpool $(TEST_GO) test -race $(TEST_FLAGS) $(TESTS)

test-newest: ## Run the tests that need no cluster on the newest client-go, and the benchmark's
	$(NEWEST) go test -short -count=1 -vet=off work
	$(NEWEST) go test -count=1 -vet=off ./bench/internal/...

test-matrix: ## Run the tests on each supported Kubernetes; needs micromamba
	@for version in $(MATRIX); do \
		echo "== Kubernetes $$version"; \
		KUBEGONE_TEST_KUBERNETES=$$version $(MAKE) --no-print-directory test || exit 1; \
	done

soak: programs ## Compare TRIALS random dry runs with their deletions, then run random faults for SOAK
	RAPID_SEED=$(SEED) RAPID_CHECKS=$(TRIALS) go test -count=1 ./internal/graph ./internal/plan
	KUBEGONE_SEED=$(SEED) KUBEGONE_TRIALS=$(TRIALS) go test -count=1 -timeout 0 ./internal/e2e/cascade
	KUBEGONE_SEED=$(SEED) KUBEGONE_SOAK=$(SOAK) go test -count=1 -timeout 0 -v -run TestRandomFaults ./internal/e2e/faults

lint: ## Run golangci-lint, which also enforces the dependency rule and the one DELETE
	$(NEWEST) $(GOLANGCI_LINT) run --allow-parallel-runners $(MODULES:%=./%/...)

vet: ## Type-check everything, and see that go.mod is tidy
	$(NEWEST) go vet work
	@for module in $(MODULES); do (cd $$module && go mod tidy -diff) || exit 1; done

bench: programs ## Measure kubegone beside its peers; BENCH_FLAGS=-h lists the choices
	cd bench && go run . $(BENCH_FLAGS)

api-check: ## Report how the public API breaks that of commit BASE; fail unless CHANGELOG.md names each break
	@$(NEWEST) APIDIFF="$(APIDIFF)" tools/api-check.sh "$(BASE)"

dist: ## Build the archives, their checksums and the krew manifest in dist; needs goreleaser
	VERSION=$$(GOWORK=off go run -buildvcs=true ./cmd/kubegone version | cut -d' ' -f2) goreleaser release --snapshot --clean --parallelism 1

package-check: programs ## Install and import HEAD as a user would; needs goreleaser and kubectl
	go test -count=1 -timeout 30m -tags packaging ./internal/e2e/packaging
