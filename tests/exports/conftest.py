"""The two checkers, used on exported files as their users would."""

import json
import re
import shlex
import shutil
import subprocess

import pytest
import stormpy

from wfa2formal.checking import answer
from wfa2formal.exports.formats import find_format
from wfa2formal.query import parse
from wfa2formal.storm import Storm


def load_in_storm(path):
    stormpy.developer.set_log_level(stormpy.developer.LogLevel.OFF)
    match path.suffix:
        case ".prism":
            return stormpy.build_model(stormpy.parse_prism_program(path))
        case ".jani":
            return stormpy.build_model(stormpy.parse_jani_model(path)[0])
        case ".drn":
            return stormpy.build_model_from_drn(path)
    return stormpy.build_model_from_umb(path)


def solve(model, asked):
    result = stormpy.model_checking(model, asked, only_initial_states=True)
    return result.get_value(model.initial_states[0])


def in_storm(folder, model, entries):
    """The manifest's properties. The properties file, and JANI's own, must say the same."""
    path = folder / model["file"]
    built = load_in_storm(path)
    values = [solve(built, stormpy.parse_property(entry["storm"])) for entry in entries]
    listed = stormpy.parse_properties((folder / model["properties"]).read_text("utf-8"))
    assert sorted(solve(built, one) for one in listed) == pytest.approx(sorted(values))
    if path.suffix == ".jani":
        program, listed = stormpy.parse_jani_model(path)
        built = stormpy.build_model(program, listed)
        assert sorted(solve(built, one) for one in listed) == pytest.approx(sorted(values), 1e-5)
    return values


def in_prism(folder, model, entries):
    """The command in the file's header. PRISM reads DRN and JANI only as Storm converts them."""
    command = model["commands"][0]
    if not command.startswith("prism"):
        stormpy.io.export_to_umb(load_in_storm(folder / model["file"]), folder / "converted.umb")
        command = find_format("umb").commands[0].format(**model, model="converted.umb")
    run = subprocess.run(
        shlex.split(command), cwd=folder, capture_output=True, text=True, check=False
    )
    assert not re.search("Error|Deadlocks", run.stdout), run.stdout
    found = dict(re.findall(r'Model checking: "(\w+)".*?Result: (\S+)', run.stdout, re.DOTALL))
    listed = (folder / model["properties"]).read_text("utf-8")
    names = [entry.get("property_name", entry["name"]) for entry in entries]
    assert all(f'"{n}": {one["prism"]};' in listed for n, one in zip(names, entries, strict=True))
    return [float(found[name]) for name in names]


@pytest.fixture(params=["storm", "prism"])
def checker(request):
    """The value of each query, or example, of an exported folder, by model file and name."""
    if request.param == "prism" and not shutil.which("prism"):
        pytest.skip("prism is not on PATH")

    def values(folder):
        manifest, found = json.loads((folder / "manifest.json").read_text()), {}
        for model in manifest["models"]:
            asked = manifest["queries"] or manifest["examples"]
            entries = [entry for entry in asked if entry["model"] == model["file"]]
            numbers = (in_storm if request.param == "storm" else in_prism)(folder, model, entries)
            prefix = "" if manifest["queries"] else model["file"].split(".")[0] + "_"
            found |= {prefix + one["name"]: it for one, it in zip(entries, numbers, strict=True)}
        return found

    return values


@pytest.fixture(scope="session")
def checked():
    """`check`'s value for each query, with one Storm process for all tests."""
    with Storm() as storm:
        yield lambda automaton, text: {
            result.name: result.value
            for result in answer(
                automaton, parse(text, automaton.alphabet, automaton.labels), storm
            )
        }


@pytest.fixture
def storm_model():
    return load_in_storm
