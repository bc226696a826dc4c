# The scripts in scripts/ do the work. docs/building.md explains the targets and these settings.
BUILD = build
PRESET = default
CUDA_ARCH =
CMAKE_ARGS =
JOBS = $(shell nproc)
TESTS =
CLUSTER_TESTS = no
PEER =
PREFIX ?= /usr/local
export BUILD PRESET CUDA_ARCH CMAKE_ARGS JOBS TESTS CLUSTER_TESTS PEER PREFIX

.PHONY: all run test sanitize sanitize-build lint bench install deb bundle clean
.NOTPARALLEL:

all:
	@scripts/build.sh product

run:
	@scripts/packages.sh install build
	@scripts/build.sh product
	@scripts/run.sh

test:
	@scripts/packages.sh install build test browser bundle deb $(if $(filter yes,$(CLUSTER_TESTS)),cluster)
	@scripts/build.sh tests
	@scripts/test.sh

sanitize: sanitize-build
	@scripts/sanitize.sh

sanitize-build:
	@scripts/packages.sh install build test
	@BUILD="$$BUILD/sanitize" PRESET=sanitize scripts/build.sh tests

lint:
	@scripts/packages.sh install build test bench lint
	@scripts/lint.sh

bench:
	@scripts/packages.sh install build test bench
	@scripts/bench.sh

install:
	@scripts/install.sh

deb:
	@scripts/packages.sh install build deb
	@scripts/build.sh product
	@scripts/deb.sh

bundle:
	@scripts/packages.sh install build bundle
	@scripts/build.sh product
	@scripts/bundle.sh

clean:
	@scripts/clean.sh
