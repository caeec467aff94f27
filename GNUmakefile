SHELL := bash
.SHELLFLAGS := -euo pipefail -c

export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The provider is also each sandbox's first process, so it must be static.
export CGO_ENABLED := 0
export CHECKPOINT_DISABLE := 1

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PROVIDER := $(CURDIR)/.build/terraform-provider-sandbox
TOOLS := scripts/tools.sh
# The CLI that "make demo" uses: terraform or tofu.
CLI ?= terraform

.PHONY: build demo test install lint docs check-docs bench fuzz

build:
	@$(TOOLS) go
	go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o '$(PROVIDER)' .

demo: build
	@$(TOOLS) $(CLI) runc
	@scripts/demo.sh $(CLI) '$(PROVIDER)'

test: build
	@$(TOOLS) terraform tofu runc
	@SANDBOX_TEST_PROVIDER='$(PROVIDER)' scripts/test.sh

install: build
	@scripts/install.sh '$(PROVIDER)'

lint:
	@$(TOOLS) go golangci-lint
	go vet ./...
	GOOS=darwin go build ./...
	GOOS=windows go build ./...
	golangci-lint run

docs: build
	@$(TOOLS) terraform
	scripts/docs.sh '$(PROVIDER)' docs

check-docs: build
	@$(TOOLS) terraform
	scripts/docs.sh '$(PROVIDER)' .build/docs
	diff -ru docs .build/docs || { echo 'docs/ is stale: run "make docs"' >&2; exit 1; }

bench: build
	@$(TOOLS) terraform tofu runc
	scripts/bench.sh '$(PROVIDER)' $(ONLY)

FUZZTIME ?= 10s
fuzz:
	@$(TOOLS) go
	@grep -rEo --include='*_test.go' '^func Fuzz\w+' internal | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")"; done
