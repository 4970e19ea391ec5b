VENV ?= .venv
BIN = $(VENV)/bin
SHARED ?= ../shared
DATA ?= data
DOWNLOADS ?= downloads
PEERS ?= ../mien-peers
RUNS ?= runs
TERMS = terms=Non-commercial research only, as the training data requires.
SCENES = --data $(DATA)/wider/train.json --data $(DATA)/expw/train.json --data $(DATA)/no-people-split/train.json
FACES = --data $(DATA)/fer2013 --data $(DATA)/expw/train.json
PASTED = --data $(DATA)/faces/faces.npz --data $(DATA)/fer2013
STAMPED = --data $(DATA)/stamps/train.json
MEASURED = --data $(DATA)/faces/faces.npz --data $(DATA)/fer2013 --data $(DATA)/no-people-split/train.json
# Such as: --device cuda --workers 15
HARDWARE ?= --workers 1
WEIGHTS = src/mien/weights
# The model that detector-model goes on from.
START ?= default

# What DATA lacks is unpacked from SHARED if that is there, and else prepared from DOWNLOADS: see docs/rebuilding.md.
ifneq ($(wildcard $(SHARED)/data/unpack),)
PREPARE = $(SHARED)/data/unpack $(DATA)
else
PREPARE = -m scripts.prepare $(DOWNLOADS) $(DATA)
MEDIAPIPE = $(if $(wildcard $(DOWNLOADS)/face_landmarker.task),$(VENV)/mediapipe.installed)
endif
WITH_PEERS = $(wildcard $(SHARED)/peers/install)

.PHONY: demo test lint fuzz datasets model detector-model db-mda-model thermal-model benchmark always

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

fuzz: $(VENV)/fuzz.installed
	PYTHONPATH=tests $(BIN)/python -m fuzzing $(or $(SECONDS_EACH),60)

# Each of these rebuilds a shipped model. Run it again to resume.
model: $(VENV)/train.installed $(DATA)/no-people-split/train.json $(DATA)/faces/faces.npz $(DATA)/stamps/train.json
	$(BIN)/mien train reader --out $(RUNS)/reader --set "$(TERMS)" $(FACES)
	$(BIN)/mien train db-mda-n --out $(RUNS)/detector --set "$(TERMS)" $(SCENES)
	$(BIN)/mien export $(RUNS)/detector $(RUNS)/reader --out $(RUNS)/first-round.mien --overwrite
	$(BIN)/mien train db-mda-n-mined --init $(RUNS)/first-round.mien --out $(RUNS)/mined --set "$(TERMS)" $(SCENES)
	$(BIN)/mien export $(RUNS)/mined $(RUNS)/reader --out $(RUNS)/second-round.mien --overwrite
	$(BIN)/mien train verifier --init $(RUNS)/second-round.mien --out $(RUNS)/verifier --set "$(TERMS)" $(SCENES)
	$(BIN)/mien train verifier-hard --init $(RUNS)/verifier/model.mien --out $(RUNS)/hard --set "$(TERMS)" $(SCENES)
	$(BIN)/mien train reader-teacher --out $(RUNS)/teacher --set "$(TERMS)" $(FACES)
	$(BIN)/mien train reader-taught --init $(RUNS)/reader --out $(RUNS)/taught --set "$(TERMS)" \
		--set 'teachers=["$(RUNS)/reader", "$(RUNS)/teacher"]' $(FACES) --data $(DATA)/wider/train.json
	$(BIN)/mien export $(RUNS)/mined $(RUNS)/hard $(RUNS)/taught --out $(RUNS)/grey.mien --overwrite
	$(BIN)/mien train face-reader --init $(RUNS)/grey.mien --out $(RUNS)/face-reader --set "$(TERMS)" $(MEASURED) $(HARDWARE)
	$(BIN)/mien train face-reader-further --init $(RUNS)/face-reader/model.mien --out $(RUNS)/further --set "$(TERMS)" \
		$(MEASURED) $(HARDWARE)
	$(BIN)/mien train face-refiner --init $(RUNS)/further/model.mien --out $(RUNS)/refiner --set "$(TERMS)" $(MEASURED) $(HARDWARE)
	$(BIN)/mien export $(RUNS)/refiner --out $(RUNS)/refined.mien --overwrite
	$(MAKE) detector-model START=$(RUNS)/refined.mien

# These do not start afresh: they go on from the weights of the default model.
detector-model: $(VENV)/train.installed $(DATA)/no-people-split/train.json $(DATA)/faces/faces.npz $(DATA)/stamps/train.json
	$(BIN)/mien train detector --init $(START) --out $(RUNS)/pasted-detector --set "$(TERMS)" $(SCENES) $(PASTED) $(HARDWARE)
	$(BIN)/mien train verifier-pasted --init $(START) --out $(RUNS)/pasted-verifier --set "$(TERMS)" $(SCENES) $(PASTED) $(HARDWARE)
	$(BIN)/mien export $(RUNS)/pasted-detector $(RUNS)/pasted-verifier --out $(RUNS)/pasted.mien --overwrite
	$(BIN)/mien train detector-further --init $(RUNS)/pasted.mien --out $(RUNS)/further-detector --set "$(TERMS)" \
		$(SCENES) $(STAMPED) $(PASTED) $(HARDWARE)
	$(BIN)/mien train verifier-further --init $(RUNS)/pasted.mien --out $(RUNS)/further-verifier --set "$(TERMS)" \
		$(SCENES) $(STAMPED) $(PASTED) $(HARDWARE)
	$(BIN)/mien export $(RUNS)/further-detector $(RUNS)/further-verifier --out $(RUNS)/further.mien --overwrite
	$(BIN)/mien train detector-last --init $(RUNS)/further.mien --out $(RUNS)/last-detector --set "$(TERMS)" \
		$(SCENES) $(STAMPED) $(PASTED) $(HARDWARE)
	$(BIN)/mien train verifier-last --init $(RUNS)/further.mien --out $(RUNS)/last-verifier --set "$(TERMS)" \
		$(SCENES) $(STAMPED) $(PASTED) $(HARDWARE)
	$(BIN)/mien export $(RUNS)/last-detector $(RUNS)/last-verifier --out $(WEIGHTS)/default.mien --overwrite

db-mda-model: $(VENV)/train.installed $(DATA)/no-people-split/train.json $(DATA)/faces/faces.npz
	$(BIN)/mien train db-mda --out $(RUNS)/db-mda --set "$(TERMS)" $(SCENES) $(PASTED) $(HARDWARE)
	$(BIN)/mien export $(RUNS)/db-mda --base none --out $(WEIGHTS)/db-mda.mien --overwrite

thermal-model: $(VENV)/train.installed $(DATA)/no-people-split/train.json $(DATA)/faces/faces.npz
	$(BIN)/python scripts/split_thermal.py $(DATA)/thermal/cftd/labels.csv $(RUNS)/cftd.csv
	$(BIN)/python scripts/thermal_negatives.py $(RUNS)/no-faces $(DATA)/thermal/chips/train.json \
		$(DATA)/wider/train.json $(DATA)/no-people-split/train.json
	$(BIN)/mien train thermal-detector --init default --out $(RUNS)/thermal-detector --set "$(TERMS)" \
		--data $(DATA)/thermal/chips/train.json --data $(RUNS)/cftd.csv --data $(DATA)/no-people-split/train.json $(HARDWARE)
	$(BIN)/mien train thermal-verifier --init $(RUNS)/thermal-detector/model.mien --out $(RUNS)/thermal-verifier --set "$(TERMS)" \
		--data $(DATA)/thermal/chips/train.json --data $(RUNS)/cftd.csv --data $(RUNS)/no-faces/train.json $(HARDWARE)
	$(BIN)/mien train thermal-reader --init $(RUNS)/thermal-verifier/model.mien --out $(RUNS)/thermal-reader \
		--set "$(TERMS)" --data $(RUNS)/cftd.csv --data $(DATA)/fer2013 $(HARDWARE)
	$(BIN)/mien train thermal-face-reader --init $(RUNS)/thermal-verifier/model.mien --out $(RUNS)/thermal-face-reader \
		--set "$(TERMS)" --set grey_reader=$(RUNS)/thermal-reader --data $(RUNS)/cftd.csv --data $(DATA)/faces/faces.npz $(HARDWARE)
	$(BIN)/mien export $(RUNS)/thermal-face-reader --test --out $(WEIGHTS)/thermal.mien --overwrite

benchmark: $(VENV)/dev.installed datasets $(if $(WITH_PEERS),$(PEERS)/human/installed)
	$(BIN)/python -m benchmarks --data $(DATA) --shared $(SHARED) $(if $(WITH_PEERS),--peers $(PEERS)) $(ONLY:%=--only %)

# The file changes only if the environment is missing, or is another Python's.
$(VENV)/pyvenv.cfg: always
	@sh scripts/make_venv.sh $(VENV)

$(VENV)/%.installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

# Without its dependencies, since one is a second build of OpenCV that would overwrite mien's.
$(VENV)/mediapipe.installed: $(VENV)/demo.installed
	$(BIN)/pip install --quiet --no-deps mediapipe==1.5.0 absl-py
	touch $@

# All that can be had. A model's target stops at the first set that it lacks.
datasets: | $(VENV)/demo.installed $(MEDIAPIPE)
	$(BIN)/python $(PREPARE)
	@if [ -d $(DATA)/no-people ]; then $(MAKE) --silent $(DATA)/no-people-split/train.json; fi

model detector-model db-mda-model: | $(DATA)/fer2013 $(DATA)/wider $(DATA)/expw
thermal-model: | $(DATA)/fer2013 $(DATA)/wider $(DATA)/thermal

$(addprefix $(DATA)/,fer2013 wider expw no-people faces thermal): | $(VENV)/demo.installed $(MEDIAPIPE)
	$(BIN)/python $(PREPARE) $(@F)

# The list numbers the rows of SHARED's faces, and would mark the wrong ones of any others.
$(DATA)/faces/faces.npz: scripts/covered_mouths.txt | $(DATA)/faces
	if [ -e $(@D)/from-downloads ]; then cp $(@D)/labels.npz $@; \
	else $(BIN)/python scripts/mark_covered_mouths.py $(@D)/labels.npz $< $@; fi

$(DATA)/no-people-split/train.json: | $(DATA)/no-people
	$(BIN)/python scripts/split_no_people.py $(DATA)/no-people $(DATA)/no-people-split

$(DATA)/stamps/train.json: | $(DATA)/no-people-split/train.json
	$(BIN)/python scripts/stamp_scenes.py $(DOWNLOADS)/stamps $(DATA)/no-people-split/train $(@D)

$(PEERS)/human/installed:
	$(SHARED)/peers/install $(PEERS)
