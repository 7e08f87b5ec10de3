import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wfa2formal.sequences import Sequences

ROWS = st.lists(st.lists(st.integers(0, 9), max_size=5), min_size=1, max_size=6)


def listed(sequences):
    return [row.tolist() for row in sequences]


@given(ROWS)
def test_arrays_per_prefix_list_every_prefix_in_order(rows):
    sequences = Sequences.of(rows)
    prefixes = [row[:length] for row in rows for length in range(len(row) + 1)]
    assert listed(sequences.prefixes(np.arange(sequences.prefix_count))) == prefixes
    assert sequences.depths.tolist() == list(map(len, prefixes))
    assert [prefixes[place] for place in sequences.whole_prefixes] == rows
    assert [prefixes[place][-1] for place in sequences.steps] == sequences.tokens.tolist()


@given(ROWS, st.integers(1, 9))
def test_chunks_and_columns_lose_nothing(rows, size):
    sequences = Sequences.of(rows)
    assert listed(Sequences.chain(*sequences.chunks(size))) == rows
    order, columns = sequences.columns()
    rebuilt = [[] for _ in rows]
    for column in columns:
        for owner, token in zip(order, column, strict=False):
            rebuilt[owner].append(token)
    assert rebuilt == rows


@given(ROWS)
def test_suffixes_follow_their_own_sequences(rows):
    joined = Sequences.of(rows).followed_by(Sequences.of(rows[::-1]))
    assert listed(joined) == [a + b for a, b in zip(rows, rows[::-1], strict=True)]
