PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check
KERNELS := $(wildcard pyquant/_ext/*.pyx pyquant/_ext/*.pxd pyquant/_ext/*.h)
# The version that the tests are held to; `make test TORCH=` leaves QuaNet's tests out.
TORCH ?= torch==2.13.0
PEERS := quapy==0.2.3 mlquantify==0.5.1 quadprog
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
PYTHONS ?= 3.11 3.14
TESTS ?= tests
R_SKIPPED := The R tests were skipped: no micromamba, mamba or conda is on the path.

.PHONY: demo test test-versions test-python test-r lint docs benchmark sanitize

demo: .venv/package
	$(BIN)/python examples/demo.py

# Both parts run even if the first fails.
test:
	@$(MAKE) --no-print-directory --keep-going test-r test-python
	@$(if $(CONDA),,echo '$(R_SKIPPED)')

test-python: .venv/test
	$(BIN)/pytest -q -n auto --ignore tests/r/live

ifeq ($(CONDA),)
test-r:
	@echo '$(R_SKIPPED)'
	@test -z "$(CI)"
else
test-r: .venv/test .renv/ready
	PYQUANT_REQUIRE_R=1 .renv/bin/python -m pytest -q -n 2 tests/r/live
endif

# The lowest and the newest version of every dependency, on the oldest and the newest Python.
test-versions: $(foreach python,$(PYTHONS),versions-$(python)-lowest-direct versions-$(python)-highest)

versions-%:
	sh tests/versions.sh "$(CONDA)" $(firstword $(subst -, ,$*)) $(patsubst $(firstword $(subst -, ,$*))-%,%,$*) $(TESTS)

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/test
	$(BIN)/mkdocs build

benchmark: .venv/test
	$(INSTALL) $(PEERS)
	$(BIN)/python benchmarks/speed.py

sanitize: .venv/test
	$(INSTALL) Cython setuptools
	sh tests/sanitize.sh $(BIN)/python -n auto

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/package: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/test: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(INSTALL) --editable '.[test,lint,docs]' $(TORCH)
	touch $@ .venv/package

# R's Python has the same minor version as that of .venv, and so the same binary interface. It
# borrows the packages and the compiled kernels from there.
.renv/ready: tests/r/conda-packages.txt | $(BIN)/pip
	$(if $(CONDA),,$(error R needs micromamba, mamba or conda on the path))
	rm -rf .renv
	$(CONDA) create --quiet --yes --prefix "$(CURDIR)/.renv" --override-channels --channel conda-forge \
		--file $< python=$$($(BIN)/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> "$$(.renv/bin/python -c 'import site; print(site.getsitepackages()[0])')/venv.pth"
	touch $@
