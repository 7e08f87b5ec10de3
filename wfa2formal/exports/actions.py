"""Which tokens have an action of their own in an MDP. Such a token has it in every state."""

from wfa2formal.automata import Automaton
from wfa2formal.exports.names import identifiers
from wfa2formal.query import Queries

READ = "read"  # the action of every other token

# Both checkers slow down with every distinct action, and each action adds a choice to each state.
NAMED_ACTIONS = 256
# A machine that is exported for composing, without queries, gets more if it stays small.
MOST_ACTIONS, SMALL_TRANSITIONS = 4096, 100_000


def named_tokens(automaton: Automaton, queries: Queries | None) -> list[int]:
    """All of a small alphabet. Of a large one, the commonest that the queries spell out."""
    tokens = len(automaton.alphabet)
    small = automaton.transitions * tokens / automaton.classes <= SMALL_TRANSITIONS
    if tokens <= (MOST_ACTIONS if queries is None and small else NAMED_ACTIONS):
        return list(range(tokens))
    spelt = queries.named_tokens if queries else []
    return sorted(spelt, key=lambda token: -automaton.token_counts[token])[:NAMED_ACTIONS]


def action_names(automaton: Automaton, named: list[int]) -> list[str]:
    """The action of each token."""
    names, own = identifiers("t_", automaton.alphabet.tokens), set(named)
    return [name if token in own else READ for token, name in enumerate(names)]
