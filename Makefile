# Every target sets up .venv first, if it needs to. ARGS goes to the target's main command:
#   make run ARGS="07 -p N 100"
PYTHON ?= python3
PY := .venv/bin/python
INSTALL := $(PY) -m pip install --disable-pip-version-check -c constraints.txt

# Jupyter looks here first, so the kernel is the project's even where "python3" means another.
export JUPYTER_PATH := $(CURDIR)/.venv/share/jupyter

.PHONY: run lab update test test-browser test-wheel bench

run: .venv/installed
	$(PY) -m hwtools run $(ARGS)

lab: .venv/installed
	$(PY) -m jupyterlab --allow-root --LabApp.default_url=/lab/tree/notebooks/00_start.ipynb $(ARGS)

update: .venv/installed
	$(PY) -m hwtools update $(or $(ARGS),notebooks)

# nbval gets two workers only: its kernels use ports, which collide when many start at once.
test: .venv/installed-for-tests
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(PY) -m pytest -n auto --maxprocesses 8 $(ARGS)
	$(PY) -m pytest -n 2 --dist loadscope --nbval --nbval-current-env notebooks/*.ipynb

test-browser: .venv/installed-for-tests
	$(PY) -m pytest -m browser tests/test_browser.py $(ARGS)

test-wheel: .venv/installed-for-tests
	$(PY) -m pytest -m wheel tests/test_installed.py $(ARGS)

bench: .venv/installed
	$(PY) -m benchmarks $(ARGS)

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "This needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) -e .
	@touch $@

.venv/installed-for-tests: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) -e ".[test]"
	@touch $@ .venv/installed
