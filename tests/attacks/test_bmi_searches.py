"""The searches on linear models, whose optimum is known."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bodyveil.attacks.bmi import Range
from bodyveil.attacks.bmi.minimal import minimal_change
from bodyveil.attacks.bmi.paper import algorithm_1
from bodyveil.attacks.bmi.problem import Problem
from bodyveil.attacks.bmi.query import query_change
from bodyveil.attacks.bmi.robust import robust_change
from bodyveil.attacks.bmi.rounding import best_in_l2
from bodyveil.errors import UsageError

START = 25.0
quick = settings(max_examples=12, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)
targets = st.sampled_from([Range(30, 40), Range(18.7, 22), Range(27, 27.1)])


class Linear:
    """A photo with pure black and white in it, and BMI points for each level of each value."""

    def __init__(self, seed, target, limit=255, side=12):
        random = np.random.default_rng(seed)
        levels = random.integers(-40, 296, (1, 3, side, side)).clip(0, 255)
        self.weights = random.laplace(0, 0.004, levels.shape)
        image, weights = torch.tensor(levels / 255), torch.tensor(self.weights)
        self.problem = Problem(
            image,
            lambda x: START + (255 * (x - image) * weights).sum(),
            target,
            torch.full_like(image, limit),
        )
        shift = target.inner().nearest(START) - START
        self.needed, self.gains = abs(shift), abs(self.weights).ravel()
        self.room = np.where(self.weights * shift > 0, 255 - levels, levels).ravel().clip(max=limit)

    def smallest_l2(self):
        """A lower bound: whole levels in order of gain for cost, the last of them in part."""
        level = np.arange(1, 256)[:, None]
        possible = level <= self.room
        gains, costs = (np.broadcast_to(x, possible.shape)[possible] for x in (self.gains, 2 * level - 1))
        order = np.argsort(costs / gains)
        return np.interp(self.needed, gains[order].cumsum(), costs[order].cumsum()) ** 0.5

    def smallest_linf(self):
        return next(limit for limit in range(256) if self.gains @ self.room.clip(max=limit) >= self.needed)

    def smallest_l0(self):
        return np.searchsorted(np.sort(self.gains * self.room)[::-1].cumsum(), self.needed) + 1

    def checked(self, found):
        levels = 255 * self.problem.image + found.change
        assert torch.equal(found.change, found.change.round())
        assert levels.min() > -1e-6 and levels.max() < 255 + 1e-6
        assert self.problem.at(found.change) in self.problem.target
        return found.change


@quick
@given(seeds, targets)
def test_minimal_finds_the_optimum_in_l2(seed, target):
    model = Linear(seed, target)
    change, bound = model.checked(minimal_change(model.problem)), model.smallest_l2() ** 2
    dearest_level = 2 * change.abs().max() - 1
    assert bound - 1e-6 <= change.square().sum() <= 1.005 * bound + dearest_level


@quick
@given(seeds, targets)
def test_minimal_finds_the_optimum_in_linf(seed, target):
    model = Linear(seed, target)
    assert model.checked(minimal_change(model.problem, "linf")).abs().max() == model.smallest_linf()


@quick
@given(seeds, targets)
def test_minimal_finds_the_optimum_in_l0(seed, target):
    model = Linear(seed, target)
    assert model.checked(minimal_change(model.problem, "l0")).count_nonzero() == model.smallest_l0()


@quick
@given(seeds, st.floats(0, 6))
def test_no_whole_change_of_the_same_size_gains_more(seed, size):
    random = np.random.default_rng(seed)
    direction, room = random.normal(size=5), random.integers(0, 4, 5)
    change = best_in_l2(torch.tensor(direction), torch.tensor(room), size).numpy()
    assert np.linalg.norm(change) <= size + 1e-6 and (abs(change) <= room).all()
    others = np.array(list(itertools.product(*(range(most + 1) for most in room))))
    assert (others[(others**2).sum(1) <= change @ change] @ abs(direction)).max() <= change @ direction + 1e-9


def test_equal_gradients_do_not_all_round_up_together():
    assert best_in_l2(torch.ones(1000), torch.full((1000,), 9), 10).sum() == 100


def test_algorithm_1_stops_at_the_first_rounded_success_near_the_boundary():
    model = Linear(0, Range(30, 40))
    found = algorithm_1(model.problem)
    assert model.problem.at(model.checked(found)) < 31.1
    assert model.problem.at(algorithm_1(model.problem, max_steps=found.steps - 1).change) < 30


def test_algorithm_1_goes_on_when_rounding_undoes_everything():
    model = Linear(0, Range(25.5, 26.5), side=40)
    model.checked(algorithm_1(model.problem))


def test_the_query_attack_takes_no_gradient_and_counts_its_queries():
    model, asked = Linear(0, Range(27, 30), limit=16), []

    def answer(image):
        asked.append(image)
        return torch.tensor(model.problem.estimate(image).item())

    blind = Problem(model.problem.image, answer, model.problem.target, model.problem.limit)
    found = query_change(blind, np.random.default_rng(0))
    assert model.checked(found).abs().max() <= 16
    assert len(asked) <= found.steps <= len(asked) + 1


@pytest.mark.parametrize(
    "search", [algorithm_1, minimal_change, lambda problem: minimal_change(problem, "linf")]
)
def test_an_unreachable_range_ends_with_the_closest_attempt(search):
    model = Linear(0, Range(60, 70), limit=3)
    found = search(model.problem)
    assert found.change.abs().max() == 3 and found.steps < 100
    assert model.problem.at(found.change) == pytest.approx(START + model.gains @ model.room, abs=0.05)


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        ("healthy", (18.7, 24.9)),
        (" Obese", (30, 40)),
        ("WHO normal", (18.5, 25)),
        ("20,5 : 22", (20.5, 22)),
        ((21, 23), (21, 23)),
    ],
)
def test_ranges_as_people_type_them(typed, wanted):
    assert Range.of(typed) == Range(*wanted)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("25:25", "empty"),
        ("30:20", "reversed"),
        ("nan:20", "between"),
        ("20:inf", "between"),
        ("", "Unknown"),
        ("25", "Unknown"),
    ],
)
def test_a_range_that_holds_nothing_is_refused(typed, cause):
    with pytest.raises(UsageError, match=cause):
        Range.of(typed)


@pytest.mark.parametrize("target", [Range(28.5, 31.5), Range(18.5, 21.5)])
def test_a_centred_robust_change_does_not_stop_on_the_side_that_it_came_from(target):
    problem = Linear(0, target).problem

    def copy(x):
        """As through a JPEG, most of a step is lost, and the gradient does not know it."""
        bmi = problem.estimate(x)
        return bmi + 0.85 * (START - bmi.detach())

    def lag(centred):
        found = robust_change(problem, copy, target.inner(target.high), centred=centred)
        return (copy(problem.image + found.change / 255) - target.centre) * np.sign(START - target.centre)

    assert lag(True) < 0.1 and lag(False) > 0.3
