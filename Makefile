# A thin front for CMake. Each variant is built in build/VARIANT, laid out like an installation.
PREFIX ?= /usr/local
PEERS ?= build/peers
JOBS ?= $(shell nproc)
VARIANTS := release address thread

.PHONY: all product demo test install bench bench-checkpoint bench-locks bench-tools lint format clean $(VARIANTS) $(VARIANTS:%=test-%)
.NOTPARALLEL:

all: release

$(VARIANTS): %: build/%/build.ninja
	cmake --build build/$@ --parallel $(JOBS)

build/%/build.ninja:
	scripts/install-packages build
	cmake -S . -B build/$* -G Ninja -DLUCID_SANITIZE=$(filter-out release,$*)

# All but the tests.
product: build/release/build.ninja
	cmake --build build/release --parallel $(JOBS) --target src/all tools/all

demo: product
	build/release/bin/mpicc -O2 -g examples/heat.c -o build/heat -lm
	build/release/bin/mpiexec -n 4 --report build/heat

test: $(VARIANTS:%=test-%) lint

test-thread: ONLY := --label-regex threads
$(VARIANTS:%=test-%): test-%: %
	scripts/install-packages test mpich openmpi
	ctest --test-dir build/$* --output-on-failure --no-tests=error $(ONLY) $(TEST_OPTIONS)

install: product
	cmake --install build/release --prefix "$(PREFIX)"

bench: product
	bench/run.py --peers "$(PEERS)" $(BENCH_OPTIONS)
	$(if $(BENCH_OPTIONS),,bench/observing/run.py)

bench-checkpoint: product
	bench/checkpoint/run.py $(BENCH_OPTIONS)

bench-locks: product
	scripts/install-packages bench
	bench/tools/locks.py $(BENCH_OPTIONS)

bench-tools: product
	scripts/install-packages bench
	cmake -S . -B build/unmeasured -G Ninja -DLUCID_MEASURING=OFF
	cmake --build build/unmeasured --parallel $(JOBS) --target mpi_abi mpicc
	bench/tools/cost.py $(BENCH_OPTIONS)

lint: release
	scripts/install-packages lint
	scripts/lint $(PATHS)

format:
	scripts/install-packages lint
	scripts/lint --format $(PATHS)

clean:
	rm -rf $(VARIANTS:%=build/%) build/bench build/heat build/checkpoint-job build/unmeasured
