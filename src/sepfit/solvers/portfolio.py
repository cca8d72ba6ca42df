"""Choosing among and combining all the models, for one output."""

from dataclasses import replace

import numpy as np

from sepfit.errors import listing
from sepfit.solvers.error_bars import calibrate
from sepfit.solvers.features import degree_ceiling, in_bases
from sepfit.solvers.greedy import Method
from sepfit.solvers.kernel_families import KERNELS
from sepfit.solvers.kriging import Kriging
from sepfit.solvers.modes import Enrichment
from sepfit.solvers.newton_search import average_trains
from sepfit.solvers.refined_pgd import refined_path
from sepfit.solvers.stacking import Stack, stack
from sepfit.solvers.tails import runs_wild
from sepfit.solvers.task import Outcome, Task
from sepfit.solvers.warps import View, find_view, warped_features
from sepfit.train import scale

# The kernel that screens scales and outliers.
_PILOT = "gaussian"
_FEW_RUNS, _TWO_KERNELS_UP_TO = 100, 20_000
# The least miss of a gross outlier, over the output's spread.
_GROSS = 0.03
# A blend that runs wild in the tails must validate this much better than a tame one.
_WILD_CHARGE = 1.5


class Portfolio:
    """The scales worth trying for one output, each with a first, cheap kriging fit."""

    def __init__(self, task: Task, may_warp: bool = True) -> None:
        self.task = task
        self.views = [
            View.plain(task),
            *filter(None, [find_view(task) if may_warp and not task.is_late else None]),
        ]
        self.pilots = [Kriging.start(_PILOT, view.task, view.bends).screened(view.task) for view in self.views]

    def outlier(self) -> int | None:
        """Return the row of the worst run if it is grossly off on every scale."""
        count = len(self.task.targets)
        if count < 15 or not self.task.targets.any():
            return None
        scores = np.abs(
            [pilot.surprises(view.task, np.arange(count)) for view, pilot in zip(self.views, self.pilots, strict=True)]
        )
        scores /= np.quantile(scores, 0.9, axis=1, keepdims=True) + 1e-300
        worst = int(scores.prod(axis=0).argmax())
        if scores[:, worst].max() < 3.5 or _stands_alone(self.task, worst):
            return None
        # The suspect has spoiled the kernel, so judge it by one that was learned without it.
        others = np.delete(np.arange(count), worst)[:: count // 500 + 1]
        rows = np.union1d(np.arange(0, count, count // 3000 + 1), [worst])
        for view in reversed(self.views):
            judge = Kriging.start(_PILOT, view.task, view.bends).learned(view.task, others, 40)
            surprises = np.abs(judge.surprises(view.task, rows, worst))
            usual = max(8 * np.quantile(surprises, 0.9), 2 * np.sort(surprises)[-4 - len(rows) // 100])
            if surprises[rows == worst][0] < usual:
                return None
        # A kink in an exact curve is a surprise too, but a small one. The last judge is on the plain scale.
        if abs(judge.predict(self.task, others, np.array([worst]))[0] - self.task.targets[worst]) < _GROSS:
            return None
        return worst

    def sketch(self) -> Outcome:
        """Return a quick kriging fit on the plain scale, with its error bars."""
        view, pilot, task = self.views[0], self.pilots[0], self.task
        kernels = [pilot]
        if len(task.targets) <= _FEW_RUNS:
            # In wide gaps a Gaussian kernel falls short where a polynomial one overshoots, so their errors cancel.
            kernels.append(Kriging.start("spectral", task, view.bends).screened(task))
        kernels.sort(key=lambda item: item.cost)
        best = _blends(view, [item.outcome(task) for item in kernels if item.cost < kernels[0].cost + 0.4])[-1]
        bars = calibrate(view, kernels[0], best.predicted, np.concatenate(best.held_out.errors))
        return replace(_blended(best), uncertainty=bars)

    def _trains(self) -> dict[int, list[Outcome]]:
        """Fit a train on each scale that has a chance, the one with the best evidence first."""
        views, task = self.views, self.task
        costs = [pilot.cost + view.correction for view, pilot in zip(views, self.pilots, strict=True)]
        credit, members = 1.5 if len(task.targets) <= 1000 else 0.15, dict[int, list[Outcome]]()
        for index in np.argsort(costs).tolist():
            lag = costs[index] - min(costs)
            # A train can be exact on the plain scale where a kernel is not, so that scale gets more credit.
            is_open = lag < 0.15 or (index == 0 and (lag < credit or stack(views[1], members[1]).held_out.rmse > 0.05))
            if not members or (is_open and not task.is_late):
                members[index] = [_fit_train(views[index])]
        return members

    def _add_kernels(self, members: dict[int, list[Outcome]]) -> tuple[dict[int, Kriging], list[str]]:
        """Add the kernels that can keep up with the trains. Return each scale's best kernel, and what was dropped."""
        views, task, favourite = self.views, self.task, next(iter(members))
        krigings, dropped = {index: self.pilots[index] for index in members}, []
        families = tuple(name for name in KERNELS if name != _PILOT)
        for index in members:
            least = min(stack(views[other], found).held_out.rmse for other, found in members.items())
            own = stack(views[index], members[index]).held_out.rmse
            rough = self.pilots[index].rough_error(views[index])
            if least < 1e-6 or rough > 5 * least or (index != favourite and min(own, rough) > 1.3 * least):
                dropped.append(f"product kernels on {_scale_name(views[index])} (first error {rough:.2g})")
            elif not task.is_late:
                kept = _best_kernels(views[index], self.pilots[index], families)
                members[index] += [item.outcome(views[index].task) for item in kept if not task.is_late]
                krigings[index], families = (
                    kept[0],
                    tuple(item.family.name for item in kept if item.family.name != _PILOT),
                )
        return krigings, dropped

    def solve(self) -> Outcome:
        """Fit the candidates that still have a chance, and return their best blend."""
        views, task, members = self.views, self.task, self._trains()
        order, (krigings, dropped) = list(members), self._add_kernels(members)
        if len(members) == 2 and not views[1].transform.sign:
            members = {order[0]: members[order[0]] + members[order[1]]}
        options = [(index, blend) for index, found in members.items() for blend in _blends(views[index], found)]

        def risk(option: tuple[int, Stack]) -> float:
            # The evidence has a say too, since held-out errors this close are mostly chance.
            favour = 0.92 if option[0] == order[0] else 1.0
            return option[1].held_out.rmse * favour * (_WILD_CHARGE if runs_wild(task, _blended(option[1])) else 1.0)

        index, best = min(options, key=risk)
        stacks = {other: blend for other, blend in reversed(options) if other != index}
        if not task.is_late and _has_product_left(best):
            best = stack(best.view, [*best.members, _fit_modes(best.view)])
        dropped += [f"{_scale_name(other.view)} (error {other.held_out.rmse:.2g})" for other in stacks.values()]
        bars = calibrate(best.view, krigings[index], best.predicted, np.concatenate(best.held_out.errors))
        return replace(_blended(best), uncertainty=bars, notes=_explain(best, dropped, task.is_late))


def _stands_alone(task: Task, row: int) -> bool:
    """Say whether a run is the only one with its label, or to move some input. No other run can then contradict it."""
    others = np.delete(task.points, row, axis=0)
    is_new = (np.abs(others - task.points[row]) > 1e-7).all(axis=0)
    return bool(np.any(is_new & (task.space.is_categorical | (np.ptp(others, axis=0) < 1e-7))))


def _scale_name(view: View) -> str:
    return "a logarithmic scale" if view.transform.sign else "warped inputs" if any(view.bends) else "the plain scale"


def _explain(best: Stack, dropped: list[str], is_late: bool) -> tuple[str, ...]:
    """Say what was chosen, and what it was chosen over."""
    view, used, names = best.view, [], best.view.task.space.names
    for weight, member in sorted(zip(best.weights, best.members, strict=True), key=lambda pair: -pair[0]):
        text = f"{member.notes[0]} (error {stack(view, [member]).held_out.rmse:.2g})"
        if weight:
            used.append(text if weight == 1 else f"{weight:.0%} {text}")
        else:
            dropped = [text, *dropped]
    warped = [name for name, bend in zip(names, view.bends, strict=True) if bend]
    changes = ["the output on a logarithmic scale"] * abs(view.transform.sign) + [f"warped {listing(warped)}"] * bool(
        warped
    )
    notes = [
        f"Chose {' + '.join(used)}, for a held-out error of {best.held_out.rmse:.2g}.",
        changes and f"With {' and '.join(changes)}, the runs are closer to a sum of simple functions.",
        dropped and f"Dropped {'; '.join(dropped)}.",
        is_late and "The time budget cut the search short.",
    ]
    return tuple(note for note in notes if isinstance(note, str))


def _fit_train(view: View) -> Outcome:
    task = view.task
    return average_trains(task, warped_features(task, view.bends, degree_ceiling(len(task.targets), len(task.space))))


def _has_product_left(best: Stack) -> bool:
    """Say whether one PGD mode explains more of the held-out errors than chance would."""
    task, count = best.view.task, len(best.view.task.space)
    if best.held_out.rmse < 2e-3 or not 1 < count <= 20 or len(task.targets) > 5000:
        return False
    rows = task.held_out_rows
    runs = task.tabulate(warped_features(task, best.view.bends, 2), rows)
    # Compressed, so that a mode cannot score by explaining one large error.
    enrichment = Enrichment(runs, np.cbrt(runs.targets - best.predicted), True)
    active = np.arange(runs.sizes.max()) < runs.sizes[:, None]
    return enrichment.fit(enrichment.best_start(active, 12, task.rng()), active)[1] < 0.9 - 6 * count / len(rows)


def _fit_modes(view: View) -> Outcome:
    task, count = view.task, len(view.task.space)
    features = warped_features(task, view.bends, min(degree_ceiling(len(task.targets), count), 8))
    path = refined_path(task, task.split(features), Method(np.zeros(count), np.zeros(count, dtype=bool), max_modes=8))
    modes = path.models[-1]
    train = in_bases(modes.to_train([item.size for item in features]), features)
    return Outcome([train], modes.offset, path.held_out, notes=(f"PGD of {len(modes)} modes",))


def _best_kernels(view: View, pilot: Kriging, names: tuple[str, ...]) -> list[Kriging]:
    """Screen the kernel families, and carry on with the best and a close second."""
    task = view.task
    others = [Kriging.start(name, task, view.bends).screened(task) for name in names if not task.is_late]
    first, *rest = sorted([pilot, *others], key=lambda item: item.cost)
    kept = [
        first,
        *(item for item in rest[:1] if item.cost < first.cost + 0.15 and len(task.targets) <= _TWO_KERNELS_UP_TO),
    ]
    return sorted((item.converged(task) for item in kept), key=lambda item: item.cost)


def _blends(view: View, members: list[Outcome]) -> list[Stack]:
    """Return the blend of all members, and that of those which stay tame in the inputs' tails."""
    plain = replace(view.task, targets=view.outputs(view.task.targets))
    tame = [member for member in members if not runs_wild(plain, _blended(stack(view, [member])))]
    return [stack(view, members), *([stack(view, tame)] if 0 < len(tame) < len(members) else [])]


def _blended(blend: Stack) -> Outcome:
    view = blend.view
    used = [(weight, member) for weight, member in zip(blend.weights, blend.members, strict=True) if weight > 0]
    trains = [scale(train, view.spread * weight) for weight, member in used for train in member.trains]
    offset = view.centre + view.spread * sum(weight * member.offset for weight, member in used)
    return Outcome(trains, offset, blend.held_out, transform=view.transform)
