PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SHARED ?= ../shared
DATA ?= data
PEERS ?= ../mien-peers
RUNS ?= runs
TERMS = terms=Non-commercial research only, as the training data requires.

.PHONY: demo test lint model benchmark

demo: $(VENV)/demo.installed
	$(BIN)/python scripts/demo_photos.py demo/photos
	$(BIN)/mien predict demo/photos --out demo/faces.csv --annotate demo/annotated --overwrite
	$(BIN)/mien predict demo/photos
	@echo "See demo/faces.csv and the pictures in demo/annotated."

test: $(VENV)/dev.installed
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Rebuilds the shipped model. Run it again to resume.
model: $(VENV)/train.installed $(DATA)/no-people-split/train.json
	$(BIN)/mien train reader --out $(RUNS)/reader --set "$(TERMS)" \
		--data $(DATA)/fer2013 --data $(DATA)/expw/train.json
	$(BIN)/mien train db-mda-n --out $(RUNS)/detector --set "$(TERMS)" \
		--data $(DATA)/wider/train.json --data $(DATA)/expw/train.json --data $(DATA)/no-people-split/train.json
	$(BIN)/mien export $(RUNS)/detector $(RUNS)/reader --out src/mien/weights/default.mien --overwrite

benchmark: $(VENV)/dev.installed $(DATA)/no-people-split/train.json $(PEERS)/human/installed
	$(BIN)/python -m benchmarks --data $(DATA) --shared $(SHARED) --peers $(PEERS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

$(DATA)/no-people: | $(VENV)/demo.installed
	$(BIN)/python $(SHARED)/data/unpack $(DATA) fer2013 expw wider photos no-people london

$(DATA)/no-people-split/train.json: | $(DATA)/no-people
	$(BIN)/python scripts/split_no_people.py $(DATA)/no-people $(DATA)/no-people-split

$(PEERS)/human/installed:
	$(SHARED)/peers/install $(PEERS)
