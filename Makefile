GO ?= go
BUILD ?= build
LIB = $(BUILD)/lib/mpitrace

.PHONY: build clean

# Go's own cache decides what to rebuild.
build: $(LIB)/libmpitrace-preload.so
	$(GO) build -trimpath -buildmode=c-shared -o $(LIB)/libmpitrace-shim.so ./shim/rank
	@rm -f $(LIB)/libmpitrace-shim.h
	$(GO) build -trimpath -o $(BUILD)/bin/mpitrace ./cmd/mpitrace

$(LIB)/libmpitrace-preload.so: $(wildcard shim/preload/*)
	@mkdir -p $(LIB)
	$(CC) -O2 -Wall -Wextra $(CFLAGS) -shared -fPIC -Wl,--version-script=shim/preload/exports.map \
		shim/preload/*.c $(LDFLAGS) -ldl -o $@

clean:
	rm -rf build dist
