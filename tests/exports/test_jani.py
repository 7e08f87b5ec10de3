import json

from wfa2formal import export, from_arrays


def test_each_destination_earns_its_edges_reward(tmp_path):
    coin = from_arrays([[[0.5, 0.5]], [[0, 1]]], [0, 1], tokens=["a"], labels=["no", "yes"])
    export(coin, tmp_path, format="jani")
    edges = json.loads((tmp_path / "any.jani").read_text())["automata"][0]["edges"]
    assert max(len(edge["destinations"]) for edge in edges) == 2
    for edge in edges:
        assert edge.keys() == {"location", "action", "destinations"}
        steps = int(edge["action"] not in ("stop", "rest"))
        for destination in edge["destinations"]:
            assert destination["assignments"] == [{"ref": "steps", "value": steps}]
