SHELL := bash
.SHELLFLAGS := -euo pipefail -c

export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The provider is also each sandbox's first process, so it must be static.
export CGO_ENABLED := 0
export CHECKPOINT_DISABLE := 1
# A shared cache would report another checkout's paths.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.build/lint-cache

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PROVIDER := $(CURDIR)/.build/terraform-provider-sandbox
TOOLS := scripts/tools.sh
# The CLI that "make demo" uses: terraform or tofu.
CLI ?= terraform

.PHONY: agents cluster test-cluster build build-mock demo test test-live mock install lint generate docs check-docs bench fuzz railway-sdk release race soak

build:
	@$(TOOLS) go
	go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o '$(PROVIDER)' .
	@$(MAKE) -s agents ARCHITECTURES=$$(go env GOARCH)

# What the provider sends to pods. It looks for them beside itself.
ARCHITECTURES ?= amd64 arm64
agents:
	for arch in $(ARCHITECTURES); do \
		GOOS=linux GOARCH=$$arch go build -trimpath -ldflags '-s -w' -o .build/sandbox-agent-linux-$$arch ./cmd/sandbox-agent; done

demo: build
	@$(TOOLS) $(CLI) runc
	@scripts/demo.sh $(CLI) '$(PROVIDER)'

test: build build-mock railway-sdk
	@$(TOOLS) terraform tofu runc conftest
	@SANDBOX_TEST_PROVIDER='$(PROVIDER)' SANDBOX_TEST_MOCK='$(CURDIR)/.build/mock' scripts/test.sh

# Runs a command as root beside a real two-node cluster, which is then removed.
RUN ?= bash
cluster: export CLUSTER_COMMAND := $(value RUN)
unexport RUN
cluster: build
	@$(TOOLS) terraform tofu runc
	@SANDBOX_TEST_PROVIDER='$(PROVIDER)' scripts/cluster/run.sh "$$CLUSTER_COMMAND"

test-cluster:
	@$(MAKE) -s cluster RUN='scripts/test.sh cluster'

railway-sdk:
	@$(TOOLS) node
	@cd tools/railway-sdk && { [ -d node_modules/railway ] || PATH="$$(dirname "$$(readlink -f ../../.tools/bin/node)"):$$PATH" npm ci --ignore-scripts --no-audit --no-fund --silent; }

# This one spends a real account's quota, and is never part of CI.
test-live: build
	PLATFORM='$(PLATFORM)' SANDBOX_TEST_PROVIDER='$(PROVIDER)' go test -tags live -count 1 -timeout 0 -v ./tools/live

build-mock: build
	@go build -o .build/mock ./tools/mock

mock: build-mock
	@$(TOOLS) runc
	@.build/mock -provider '$(PROVIDER)' $(MOCK_FLAGS) '$(PLATFORM)'

install: build agents
	@scripts/install.sh '$(PROVIDER)'

lint:
	@$(TOOLS) go golangci-lint actionlint terraform
	go vet ./...
	GOOS=darwin go build ./...
	GOOS=windows go build ./...
	golangci-lint run
	actionlint .github/workflows/*.yml examples/preview-environment/github-workflow.yml
	terraform fmt -check -recursive examples

# The registry's files in dist/, unsigned unless GPG_FINGERPRINT is set. RELEASE_FLAGS= publishes the current tag.
RELEASE_FLAGS ?= --snapshot
release:
	@$(TOOLS) go goreleaser
	goreleaser release --clean $(RELEASE_FLAGS) $(if $(GPG_FINGERPRINT),,--skip=sign)

generate:
	@$(TOOLS) go
	go -C tools/generate build -o ../../.build/genqlient github.com/Khan/genqlient
	.build/genqlient internal/client/drivers/railway/api/genqlient.yaml

docs: build
	@$(TOOLS) terraform
	scripts/docs.sh '$(PROVIDER)' docs

check-docs: build
	@$(TOOLS) terraform
	scripts/docs.sh '$(PROVIDER)' .build/docs
	diff -ru docs .build/docs || { echo 'docs/ is stale: run "make docs"' >&2; exit 1; }

bench: build railway-sdk
	@$(TOOLS) terraform tofu runc
	scripts/bench.sh '$(PROVIDER)' '$(ONLY)'

# Needs a C compiler. The supervisor runs under the detector too, and reports to its log.
# Such an agent does not fit in the test of memory limits.
race: build-mock
	@$(TOOLS) terraform runc
	CGO_ENABLED=1 go build -race -tags netgo,osusergo -ldflags '-linkmode external -extldflags -static' -o .build/race/ .
	CGO_ENABLED=1 SANDBOX_TEST_PROVIDER='$(CURDIR)/.build/race/terraform-provider-sandbox' SANDBOX_TEST_MOCK='$(CURDIR)/.build/mock' \
		go test -race -count 1 -timeout 30m -parallel 4 -skip TestLimitsAreEnforced ./internal/client/... ./internal/provider

SOAK_OPERATIONS ?= 1000
soak: build build-mock
	@$(TOOLS) terraform tofu runc
	SOAK_OPERATIONS=$(SOAK_OPERATIONS) SANDBOX_TEST_PROVIDER='$(PROVIDER)' SANDBOX_TEST_MOCK='$(CURDIR)/.build/mock' \
		go test -count 1 -timeout 0 -parallel $(if $(SANDBOX_TEST_CLUSTER),1,10) -v -run 'Soak/$(PLATFORM)' ./internal/testing/soak | grep --line-buffered -vE '^ *(=== |--- PASS)'

FUZZTIME ?= 10s
fuzz:
	@$(TOOLS) go
	@grep -rEo --include='*_test.go' '^func Fuzz\w+' internal | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")"; done
