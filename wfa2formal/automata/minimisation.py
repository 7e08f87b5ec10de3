"""Minimising a Moore machine that is given as a table (states, classes) of next states."""

import numpy as np

from wfa2formal.sequences import Sequences, row_keys


def equivalent_states(
    successor: np.ndarray, output: np.ndarray, start: int, *, free_start: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each state's number in the minimal machine, or -1, and one old state for each new one.

    New states are numbered breadth first from the start. With `free_start`, the output on the
    empty input does not matter, so the start may merge with a state of another output.
    """
    block = _numbered(output[:, None])
    while (finer := _numbered(np.column_stack([block, block[successor]]))).max() > block.max():
        block = finer
    leaders = np.unique(block, return_index=True)[1]
    table, first = block[successor[leaders]], block[start]
    order = breadth_first(table, first)[0]
    if free_start and not (table[order] == first).any():
        twins = order[1:][(table[order[1:]] == table[first]).all(axis=1)]
        if len(twins):
            block = np.where(block == first, twins[0], block)
            order = breadth_first(table, twins[0])[0]
    number = np.full(len(leaders), -1)
    number[order] = np.arange(len(order))
    return number[block], leaders[order]


def breadth_first(successor: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
    """The reachable states in order, and for each state the table cell that first led to it."""
    cell = np.full(len(successor), -1)
    seen = np.zeros(len(successor), bool)
    levels, width = [np.array([start])], successor.shape[1]
    while len(level := levels[-1]):
        seen[level] = True
        targets, first = np.unique(successor[level], return_index=True)
        first = np.sort(first[~seen[targets]])
        cells = level[first // width] * width + first % width
        levels.append(successor.ravel()[cells])
        cell[levels[-1]] = cells
    return np.concatenate(levels), cell


def reachable_part(successor: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
    """The reachable states, breadth first, and their table in that numbering."""
    order, number = breadth_first(successor, start)[0], np.zeros(len(successor), np.int32)
    number[order] = np.arange(len(order))
    return order, number[successor[order]]


def access_inputs(successor: np.ndarray, representatives: np.ndarray) -> Sequences:
    """A shortest input to each state from state 0, in the tokens that stand for the classes."""
    order, cell = breadth_first(successor, 0)
    inputs: list[list[int]] = [[] for _ in successor]
    for state in order[1:].tolist():
        source, token_class = divmod(int(cell[state]), successor.shape[1])
        inputs[state] = [*inputs[source], representatives[token_class]]
    return Sequences.of(inputs)


def _numbered(rows: np.ndarray) -> np.ndarray:
    """The same number for equal rows."""
    return np.unique(row_keys(rows.astype(np.int32)), return_inverse=True)[1]
