"""An exported machine beside a user's own PRISM module."""

import json

import numpy as np
import pytest
import stormpy

from wfa2formal import export, from_arrays

# Three tokens are drawn. "a" and "b" act alike: each flips the parity.
WORLD = """
module world
  n : [0..3]; drawn : [0..3];
  [] n<3 & drawn=0 -> 0.2:(drawn'=1) + 0.7:(drawn'=2) + 0.1:(drawn'=3);
  [t_a] drawn=1 -> (drawn'=0) & (n'=n+1);
  [t_b] drawn=2 -> (drawn'=0) & (n'=n+1);
  [t_c] drawn=3 -> (drawn'=0) & (n'=n+1);
  [stop] n=3 -> true;
  OTHERS
endmodule
"""


def parity(idle=0):
    tokens = ["a", "b", "c", *(f"w{number}" for number in range(idle))]
    table = [[1, 1, *[0] * (1 + idle)], [0, 0, *[1] * (1 + idle)]]
    return from_arrays(table, [0, 1], tokens=tokens, labels=["even", "odd"])


@pytest.mark.parametrize("idle", [0, 300])
def test_a_module_that_synchronises_on_tokens_is_never_blocked(tmp_path, idle):
    export(parity(idle), tmp_path)
    others = "".join(f"[t_w{number}] false -> true;" for number in range(idle))
    path = tmp_path / "any.prism"
    path.write_text(path.read_text() + WORLD.replace("OTHERS", others))
    model = stormpy.build_model(stormpy.parse_prism_program(path))
    for text, wanted in [
        ('Pmin=? [F ("end" & "top_odd")]', 0.9**3 + 3 * 0.9 * 0.1**2),
        ('R{"steps"}max=? [F "end"]', 3),
    ]:
        result = stormpy.model_checking(model, stormpy.parse_property(text))
        assert result.get_value(model.initial_states[0]) == pytest.approx(wanted, 1e-5)


@pytest.mark.parametrize(
    ("idle", "queries"), [(0, None), (5000, 'any: possible(finally odd) over (any | "a b c")+')]
)
def test_every_format_has_a_named_token_in_every_state(tmp_path, storm_model, idle, queries):
    for format in "prism", "drn", "jani", "umb":
        export(parity(idle), tmp_path / format, queries, format=format)
    tables = json.loads((tmp_path / "umb/any.states.json").read_text())
    reading = tables["first_ended_state"]
    for token, action in enumerate(["t_a", "t_b", "t_c"]):
        choices = storm_model(tmp_path / "umb/any.umb").choice_labeling.get_choices(action)
        assert np.array(tables["choice_token"])[list(choices)].tolist() == [token] * reading
        texts = {
            "prism": f"[{action}] s=",
            "drn": f"action {action}",
            "jani": f'"action": "{action}"',
        }
        for format, text in texts.items():
            assert (tmp_path / format / f"any.{format}").read_text().count(text) == reading
