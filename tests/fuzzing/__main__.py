"""Fuzz each parser with Atheris: python -m fuzzing SECONDS [TARGET...]. A find lands in finds/, where it is a test."""

import random
import re
import subprocess
import sys
import tempfile
import traceback
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mien"]):
    from fuzzing.targets import TARGETS
    from mien import MienError

FINDS = Path(__file__).with_name("finds")
# Changed bytes seldom leave text well-formed, so half of the changes swap one of its values for an odd one.
VALUE = re.compile(rb'"[^"]*"(?!:)|\[[^][]*\]|[\w.+-]+')
ODD = [
    *b'0 -1 0.0001 2 33 1024 99999999 1e30 1e300 1e-300 nan inf null true [] {} "" ["a"] ["a","a"] "thermal"'.split(),
    *(b'"lightfield"', b'"\\u0000"', b"\0", b"..", b"/", b"", b"a" * 300, b'"' + b"a" * 300 + b'"', b"[" * 600),
]


def mutate(content, most, seed):
    chance = random.Random(seed)
    if chance.random() < 0.5 or not (values := list(VALUE.finditer(content))):
        return atheris.Mutate(content, most)
    start, end = chance.choice(values).span()
    return (content[:start] + chance.choice(ODD) + content[end:])[:most]


def fuzz(name, seconds, scratch):
    corpus, folder, places = scratch / "corpus", scratch / "files", set()
    corpus.mkdir(), folder.mkdir()
    (corpus / "seed").write_bytes(TARGETS[name].seed())

    def attempt(content):
        try:
            TARGETS[name].check(folder, content)
        except MienError:
            pass
        except Exception as error:
            ours = [each for each in traceback.extract_tb(error.__traceback__) if "site-packages" not in each.filename]
            if (place := (type(error), ours[-1].filename, ours[-1].lineno)) not in places:
                places.add(place)
                (file := FINDS / f"{name}.{zlib.crc32(content):08x}").write_bytes(content)
                print(f"{file.name}: {error!r:.150} at {place[1]}:{place[2]}", flush=True)

    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048", f"-artifact_prefix={FINDS / name}."]
    atheris.Setup([sys.argv[0], str(corpus), *limits], attempt, custom_mutator=mutate)
    atheris.Fuzz()


def main(seconds, *names):
    """Each target has a process of its own, since libFuzzer ends the one that it runs in."""
    before = set(FINDS.iterdir())
    for name in names or TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "fuzzing", "--one", name, seconds, scratch]
            log = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace").stderr
        runs = re.search(r"Done (\d+) runs", log)
        print(f"{name}: {runs[1]} inputs" if runs else f"{name} ended early:\n{log[-1500:]}", flush=True)
    return set(FINDS.iterdir()) != before


if sys.argv[1] == "--one":
    fuzz(sys.argv[2], sys.argv[3], Path(sys.argv[4]))
else:
    sys.exit(main(*sys.argv[1:]))
