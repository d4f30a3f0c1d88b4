import numpy as np
import pandas as pd
import pytest

from sdr_jax.data import Responses
from sdr_jax.data.arrays.blocks import (
    Layout,
    plan,
    refilled,
    size_counts,
)
from sdr_jax.engine.tuning import ACCELERATOR, CPU

RNG = np.random.default_rng(0)
SIZES = {
    "one response": np.array([1]),
    "even": np.full(5000, 3),
    "uneven": np.minimum(RNG.zipf(1.8, 30_000), 700),
    "one huge task": RNG.permutation(np.append(np.full(20_000, 3), 100_000)),
}


def responses_of(sizes):
    task = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    worker = np.arange(len(task), dtype=np.int32)  # each response can be told from all others
    return Responses(task, worker, worker % 3, *map(pd.RangeIndex, (len(sizes), len(task), 3)))


def layout_of(sizes, tuning=CPU, n_shards=1):
    counts = size_counts(sizes), sizes.sum()
    return Layout.of(sizes, plan(*counts, tuning.block_cells, tuning.most_padding, n_shards))


@pytest.fixture(params=[(CPU, 1), (CPU, 3), (ACCELERATOR, 1), (ACCELERATOR, 3)])
def machine(request):
    return request.param


@pytest.mark.parametrize("name", SIZES)
def test_each_response_is_present_once_in_its_tasks_column(name, machine):
    responses, layout = responses_of(SIZES[name]), layout_of(SIZES[name], *machine)
    gold = np.arange(responses.n_tasks, dtype=np.int32) % 4 - 1
    buckets, seen = layout.blocks(responses, gold), []
    values = layout.split_responses(np.arange(len(responses)))
    for shape, members, block, value in zip(
        layout.shapes, layout.members, buckets, values, strict=True
    ):
        assert block.worker.shape == (shape.capacity, shape.slots, shape.width)
        assert shape.width % machine[1] == 0
        assert not block.present[shape.used :].any()
        assert 0 <= block.worker.min() <= block.worker.max() < responses.n_workers  # padding too
        assert (block.gold[members < 0] == -1).all()
        rows = block.worker[block.present]
        owners = np.broadcast_to(members[:, None], block.present.shape)[block.present]
        np.testing.assert_array_equal(owners, responses.task[rows])
        np.testing.assert_array_equal(block.label[block.present], responses.label[rows])
        np.testing.assert_array_equal(value[block.present], rows)
        seen.append(rows)
    np.testing.assert_array_equal(np.sort(np.concatenate(seen)), responses.worker)
    np.testing.assert_array_equal(layout.join_tasks(*(block.gold for block in buckets)), gold)


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_task_values_survive_splitting_and_joining(name, shape, machine):
    layout = layout_of(SIZES[name], *machine)
    values = RNG.random((len(SIZES[name]), *shape))
    np.testing.assert_array_equal(layout.join_tasks(*layout.split_tasks(values)), values)


@pytest.mark.parametrize("name", ["uneven", "one huge task"])
def test_padding_stays_in_proportion_to_the_data(name):
    shapes = layout_of(SIZES[name]).shapes
    assert 1 < len(shapes) <= 8
    assert sum(s.used * s.slots * s.width for s in shapes) < 4 * SIZES[name].sum()


@pytest.mark.parametrize("n_responses", [100_000, 130_000, 1_100_000, 6_000_000])
@pytest.mark.parametrize(
    "draw",
    [
        lambda n: 1 + RNG.negative_binomial(4, 4 / 9, n),
        lambda n: np.minimum(RNG.zipf(1.8, n), 5000),
        lambda n: np.full(n, 17),
        lambda n: RNG.integers(1, 3000, n),
    ],
)
def test_an_accelerator_gets_little_padding(draw, n_responses):
    sizes = draw(n_responses)
    sizes = sizes[: np.searchsorted(sizes.cumsum(), n_responses) + 1]
    shapes = layout_of(sizes, ACCELERATOR).shapes
    assert sum(s.capacity * s.slots * s.width for s in shapes) <= max(1.75 * sizes.sum(), 2**21)
    assert len(shapes) <= 8


@pytest.mark.parametrize(
    "sizes",
    [
        np.minimum(RNG.zipf(2.3, 300_000), 5000),
        np.append(np.ones(300_000, int), RNG.integers(2, 2000, 100)),
    ],
)
def test_tasks_with_one_response_do_not_give_an_accelerator_a_bucket_for_every_height(sizes):
    shapes = layout_of(sizes, ACCELERATOR).shapes
    assert len(shapes) <= 8
    assert sum(shape.cells for shape in shapes) <= 1.75 * np.maximum(sizes, 2).sum()


@pytest.mark.parametrize("name", SIZES)
def test_a_task_has_the_same_rank_on_every_machine(name, machine):
    usual, other = layout_of(SIZES[name]), layout_of(SIZES[name], *machine)
    ranks = usual.join_tasks(*usual.ranks)
    np.testing.assert_array_equal(other.join_tasks(*other.ranks), ranks)
    assert len(set(ranks)) == len(ranks)


def test_a_plan_for_a_fuller_process_holds_fewer_tasks():
    sizes = SIZES["one huge task"]
    layout = Layout.of(np.array([2, 3]), layout_of(sizes).shapes)
    blocks = layout.blocks(responses_of(layout.sizes), np.full(2, -1))
    assert layout.join_tasks(*(block.present.sum(1) for block in blocks)).tolist() == [2, 3]


def test_a_fit_of_few_sweeps_gets_fewer_buckets_for_bounded_padding():
    sizes = 1 + np.random.default_rng(0).negative_binomial(4, 4 / 9, 1_000_000)
    usual, few = (
        plan(size_counts(sizes), sizes.sum(), CPU.block_cells, few_sweeps=is_few)
        for is_few in (False, True)
    )
    assert 2 * len(few) <= len(usual)
    assert sum(shape.cells for shape in few) < 4 * sizes.sum()

    layout = Layout.of(sizes, few, by_size=True)
    tallest = [np.where(one < 0, 0, sizes[one]).max(1) * one.shape[1] for one in layout.members]
    assert sum(map(np.sum, tallest)) < 1.15 * sizes.sum()  # the cells that a sweep visits


@pytest.mark.parametrize("name", SIZES)
def test_some_tasks_sorted_by_size_fit_the_shapes_of_all(name):
    whole, sizes = layout_of(SIZES[name]).shapes, SIZES[name][::3]
    layout = Layout.of(sizes, refilled(whole, size_counts(sizes)), by_size=True)
    assert [one._replace(used=0) for one in layout.shapes] == [s._replace(used=0) for s in whole]
    blocks = layout.blocks(responses_of(sizes), np.full(len(sizes), -1))
    np.testing.assert_array_equal(layout.join_tasks(*(b.present.sum(1) for b in blocks)), sizes)
    by_rank = Layout.of(sizes, layout.shapes)
    np.testing.assert_array_equal(*(one.join_tasks(*one.ranks) for one in (layout, by_rank)))
