GO ?= go
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
BUILD ?= build
LIB = $(BUILD)/lib/mpitrace
# Not every shell expands the ~ of PREFIX=~/dir.
ROOT = $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(subst ~/,$(HOME)/,$(PREFIX)),$(PREFIX))
SHARE = $(ROOT)/share

.PHONY: build build-arm64 install uninstall dist demo demo-network test test-quick bench lint clean

# Go's own cache decides what to rebuild.
build: $(LIB)/libmpitrace-preload.so
	GO=$(GO) shim/build.sh $(LIB)/libmpitrace-shim.so
	CGO_ENABLED=1 $(GO) build -trimpath -o $(BUILD)/bin/mpitrace ./cmd/mpitrace
	CGO_ENABLED=0 $(GO) build -trimpath -o $(BUILD)/bin/mpitrace-bpf ./cmd/mpitrace-bpf

$(LIB)/libmpitrace-preload.so: $(wildcard shim/preload/*) shim/rank/api.h shim/rank/setting.h shim/build.sh
	shim/build.sh $@

# For the emulated host of the tests.
build-arm64:
	GOARCH=arm64 $(MAKE) build CC=aarch64-linux-gnu-gcc CFLAGS=-Werror BUILD=$(BUILD)/arm64

install: build
	$(BUILD)/bin/mpitrace man >$(BUILD)/mpitrace.1
	for shell in bash zsh fish; do $(BUILD)/bin/mpitrace completion $$shell >$(BUILD)/completion.$$shell || exit; done
	install -D -m 755 -t "$(ROOT)/bin" $(BUILD)/bin/mpitrace $(BUILD)/bin/mpitrace-bpf
	install -D -m 644 -t "$(ROOT)/lib/mpitrace" $(LIB)/*.so
	install -D -m 644 -t "$(SHARE)/man/man1" $(BUILD)/mpitrace.1
	install -D -m 644 $(BUILD)/completion.bash "$(SHARE)/bash-completion/completions/mpitrace"
	install -D -m 644 $(BUILD)/completion.zsh "$(SHARE)/zsh/site-functions/_mpitrace"
	install -D -m 644 $(BUILD)/completion.fish "$(SHARE)/fish/vendor_completions.d/mpitrace.fish"
	install -D -m 644 -t "$(SHARE)/mpitrace/modulefiles" packaging/site/modulefiles/mpitrace
	install -m 644 -t "$(SHARE)/mpitrace" packaging/site/mpitrace.conf packaging/site/prune.cron
	install -m 755 -t "$(SHARE)/mpitrace" packaging/site/task-prolog.sh
	for file in LICENSE $(wildcard README.md docs/*.* docs/*/*.* examples/*.c) examples/job.sbatch; do \
		install -D -m 644 $$file "$(SHARE)/doc/mpitrace/$$file" || exit; \
	done
	@echo "Installed $(ROOT)/bin/mpitrace. With that folder on your PATH, try: mpitrace doctor"

uninstall:
	rm -rf "$(ROOT)/lib/mpitrace" "$(SHARE)/mpitrace" "$(SHARE)/doc/mpitrace"
	rm -f "$(ROOT)/bin/mpitrace" "$(ROOT)/bin/mpitrace-bpf" "$(SHARE)/man/man1/mpitrace.1" \
		"$(SHARE)/bash-completion/completions/mpitrace" "$(SHARE)/zsh/site-functions/_mpitrace" \
		"$(SHARE)/fish/vendor_completions.d/mpitrace.fish"

dist:
	scripts/dist.sh

demo: build
	scripts/setup.sh demo
	examples/demo.sh

demo-network: build
	scripts/setup.sh demo-network
	examples/demo-network.sh

test:
	scripts/setup.sh test
	scripts/test.sh

test-quick:
	scripts/setup.sh test
	scripts/test.sh --quick

bench:
	scripts/setup.sh bench
	$(GO) run ./internal/test/bench $(ROWS)

lint:
	scripts/setup.sh lint
	scripts/lint.sh

clean:
	rm -rf build dist
