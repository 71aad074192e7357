# demo, test and build need only Go. The other targets install what else they need under TOOLS.
export CGO_ENABLED := 0
export TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/epicenter

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X github.com/epicenter-dev/epicenter/internal/cli.version=$(VERSION)
CORPUS ?= ../shared/corpus

.PHONY: lab-up lab-down build demo test lint integration accuracy bench test-bert

build:
	go build -ldflags '$(LDFLAGS)' -o bin/epicenter ./cmd/epicenter

demo: build
	bin/epicenter demo

test:
	go test ./...

lint:
	hack/with lint hack/lint

integration:
	CGO_ENABLED=1 hack/with services go test -tags integration -run '^TestIntegration' ./...

accuracy: build
	for suite in requests kubernetes knative outage cascade; do python3 $(CORPUS)/score bin/epicenter $(CORPUS)/$$suite || exit; done

lab-up:
	lab/up

lab-down:
	lab/down

# ONLY is a regular expression that chooses comparisons by name.
bench:
	@go run ./bench -only '$(value ONLY)'

# Holds the tokenizer and the encoder to Python's transformers, which is a large install.
test-bert:
	CGO_ENABLED=1 hack/with bert go test -tags transformers ./internal/learn/bert
