"""Answers that were counted with torch alone."""

from wfa2formal import Network, read_sequences, verify


def ask(folder, queries, **options):
    network = Network.from_card(folder / "network.toml")
    return verify(network, read_sequences(folder / "train.txt"), queries, **options)


def test_lock(zoo):
    [result] = ask(zoo / "lock", 'q: possible(finally open) over "a a a" any{7} "c"')
    assert (result.evidence, result.witness) == ("proved", list("aaamnbipgtc"))


def test_chunker(zoo):
    formulas = "eventually PP", "finally NP", "eventually (PP and next NP)"
    queries = [
        f'q{number}: probability({formula}) over ["DT", "JJ", "NN", "IN"]{{3}}'
        for number, formula in enumerate(formulas)
    ]
    results = ask(zoo / "chunker", "\n".join(queries), kind="moore", states=16)
    assert [(one.evidence, 64 * one.network.estimate) for one in results] == [
        ("proved", count) for count in (37, 48, 24)
    ]


def test_news(zoo):
    queries = """
        a: probability(eventually health within 5)
        b: probability(finally sport)
        c: probability((eventually sport) and not (finally sport))
        d: certain(finally sport) over "rangers win again" ["today", "says", "new", "report"]{0,3}
    """
    *shares, padded = ask(zoo / "news", queries)
    for result, truth in zip(shares, (0.0867, 0.2540, 0.1022), strict=True):
        assert result.evidence == "tested" and result.network.low < truth < result.network.high
    assert (padded.verdict, padded.evidence, padded.network.samples) == ("holds", "proved", 85)
