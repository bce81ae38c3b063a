"""The plan, held to brute force."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchlock_runner.execution.tokens.cohorts import cohorts
from benchlock_runner.execution.tokens.prefix_tree import PrefixTree, even_spans, lineage, visibility

SEQUENCES = st.lists(st.lists(st.sampled_from([0, 1, 256]), min_size=1, max_size=7), min_size=1, max_size=9)


def tree_of(sequences, **options):
    return PrefixTree.of([np.array(sequence, np.int32) for sequence in sequences], **options)


@given(SEQUENCES)
def test_each_distinct_prefix_is_one_node(sequences):
    tree = tree_of(sequences)
    assert len(tree) == len({tuple(sequence[:end]) for sequence in sequences for end in range(1, len(sequence) + 1)})
    for index, path in tree.paths():
        assert tree.tokens[path].tolist() == sequences[index]
        assert lineage(tree.positions, path[-1]).tolist() == path.tolist()


@given(SEQUENCES, st.booleans(), st.data())
def test_a_node_sees_its_ancestors_and_nothing_else(sequences, own_leaves, data):
    tree = tree_of(sequences, own_leaves=own_leaves)
    start = data.draw(st.integers(0, len(tree) - 1))
    keys = np.concatenate([lineage(tree.positions, start), np.arange(start + 1, len(tree))])
    for node, visible in enumerate(visibility(tree.positions[start:]), start):
        assert keys[visible].tolist() == lineage(tree.positions, node).tolist()


@given(SEQUENCES, st.integers(0, 10))
def test_cohorts_cover_every_prompt_once_and_share_what_they_claim(sequences, threshold):
    tree = tree_of(sequences, own_leaves=True)
    found = cohorts(tree.shared, tree.lengths, threshold)
    assert [index for cohort in found for index in range(cohort.start, cohort.stop)] == list(range(len(sequences)))
    for start, stop, prefix in found:
        members = [sequences[index] for index in tree.order[start:stop]]
        assert all(member[:prefix] == members[0][:prefix] and len(member) >= prefix for member in members)


def test_a_long_shared_prefix_gets_its_own_cohort_and_short_ones_do_not():
    lone = [[number, 0, ending] for number in (1, 2, 3) for ending in (1, 2)]
    tree = tree_of([*lone, *([9] * 50 + [ending] for ending in range(4))], own_leaves=True)
    assert cohorts(tree.shared, tree.lengths, worth_splitting=100) == [(0, 6, 0), (6, 10, 50)]


def test_spans_are_even():
    assert even_spans(3, 14, 5) == [(3, 6), (6, 10), (10, 14)]
