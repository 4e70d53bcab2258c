PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
GPU_TESTS := devices fit contract bfloat16
QUICK_TESTS := kinds/test_conformance.py classifier data promises store package/test_architecture.py

.PHONY: demo test test-quick test-gpu test-browsers lint clients install-check lowest bazel

demo: $(VENV)/installed
	$(BIN)/tfboundary demo --out=out/demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -rfEs -n auto --maxprocesses=4 --dist=loadfile

test-quick: $(VENV)/installed-dev
	$(BIN)/pytest -q -rfEs -n auto --maxprocesses=4 --dist=loadfile $(QUICK_TESTS:%=tests/%)

# Fails, rather than using a second CPU device, if TensorFlow finds no GPU.
test-gpu: $(VENV)/installed-dev
	$(BIN)/pip install --quiet --editable '.[gpu]'
	TFBOUNDARY_GPU=required $(BIN)/pytest -q $(GPU_TESTS:%=tests/training/test_%.py)

# Needs Debian's firefox-esr, webkit2gtk-driver and xvfb.
test-browsers: $(VENV)/installed-dev node_modules/.package-lock.json
	TFBOUNDARY_BROWSER=firefox $(BIN)/pytest -q tests/web
	TFBOUNDARY_BROWSER=webkit $(BIN)/pytest -q tests/web

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Installs the real clients that some tests need: LiteRT.js, MediaPipe and an old LiteRT.
clients: node_modules/.package-lock.json .venv-mediapipe/installed

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

# MediaPipe's own list of dependencies brings JAX and a desktop OpenCV, which it does not need here.
# Later releases of it send usage metrics.
.venv-mediapipe/installed: tests/requirements-clients.txt
	$(PYTHON) -m venv .venv-mediapipe
	.venv-mediapipe/bin/pip install --quiet --requirement $<
	.venv-mediapipe/bin/pip install --quiet --no-deps mediapipe==0.10.21
	touch $@

# Runs the main job from a built wheel, outside the checkout, and then on a device's short list.
install-check: $(VENV)/installed
	PATH="$(abspath $(BIN)):$$PATH" .ci/check-install

# Runs the tests on the oldest release series that setup.py allows of each dependency.
lowest:
	$(PYTHON) -m venv $(VENV)-lowest
	sed -nE 's/^ +"([a-z0-9_-]+)>=([0-9.]+)[",].*/\1==\2.*/p' setup.py > $(VENV)-lowest/pins.txt
	PIP_CONSTRAINT=$(VENV)-lowest/pins.txt $(MAKE) test VENV=$(VENV)-lowest

# Needs bazel 7 on the PATH.
bazel: $(VENV)/installed-dev
	PATH="$(abspath $(BIN)):$$PATH" .ci/check-bazel

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed
