PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
BENCHMARKS := $(basename $(notdir $(wildcard tests/bench/[a-z]*.py)))
# The checks import the settings, which must not touch anyone's data folder.
CHECK_HOME := LOCKSTEP_HOME=$(CURDIR)/.venv/home DATABASE_URL= REDIS_URL=
CSS_FORMAT := $(BIN)/css-beautify --indent-size 2 --end-with-newline
JS_FORMAT := $(BIN)/js-beautify --indent-size 2 --end-with-newline --brace-style collapse,preserve-inline

.PHONY: demo test test-fast test-slow test-ci oracle model lint format drill bench screenshots constraints

demo: .venv/.installed
	$(BIN)/lockstep demo --port $(PORT)

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test-fast: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m fast

test-slow: .venv/.installed-dev
	$(BIN)/pytest -m slow

# The slow tests that CI runs too: a person's walks in a browser, and the verdict's rules on OpenTofu.
test-ci: .venv/.installed-dev
	$(BIN)/pytest -n 2 -m slow tests/system/test_first_campaign.py tests/system/test_change_record.py \
		tests/system/test_inventory.py tests/runners/verdict/test_engine_rules.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint --check --lint templates
	for file in static/*.css; do $(CSS_FORMAT) $$file | diff -u $$file - || exit 1; done
	for file in static/*.js; do $(JS_FORMAT) $$file | diff -u $$file - || exit 1; done
	$(CHECK_HOME) $(BIN)/mypy
	$(BIN)/lint-imports
	$(CHECK_HOME) $(BIN)/python manage.py makemigrations --check --dry-run

format: .venv/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/djlint --reformat --warn --quiet templates
	$(CSS_FORMAT) --replace static/*.css
	$(JS_FORMAT) --replace static/*.js

oracle: .venv/.installed-dev
	$(BIN)/python -m tests.oracle $(ORACLE)

model: .venv/.installed-dev
	MODEL_TEAMS=$${MODEL_TEAMS:-175} MODEL_STEPS=40 $(BIN)/pytest -s tests/model

drill: .venv/.installed-dev
	$(BIN)/python -m tests.drills $(DRILLS)

bench: .venv/.installed-dev
	failed=0; for name in $(BENCHMARKS); do $(BIN)/python -m tests.bench.$$name || failed=1; done; exit $$failed

screenshots: .venv/.installed-dev
	LOCKSTEP_SCREENSHOTS=$(CURDIR)/docs/images $(BIN)/pytest tests/system/test_dashboard.py -k every_page

# Pins what is installed. Run it after changing a dependency.
constraints:
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Lockstep needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@ .venv/.installed
