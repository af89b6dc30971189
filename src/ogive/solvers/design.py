"""A design matrix held as codes, and the passes over its rows."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Codes, floats
from ogive.solvers import kernels
from ogive.solvers.covariance import Covariance, dense
from ogive.solvers.gram import Gram
from ogive.terms.block import Block, Matrix
from ogive.terms.model_matrix import require_room
from ogive.threads import ranges, threaded, usable_cores

_RUN = 131_072
_Slots = tuple[Array, Codes, Array, Codes, Array]


class Design:
    """The blocks side by side. `grouped` names the largest factor's block, and that of its slope if it has one."""

    def __init__(self, blocks: Sequence[Block], grouped: Sequence[int] = ()) -> None:
        ends = np.cumsum([0, *(block.table.shape[1] for block in blocks)])
        columns = [np.arange(ends[i], ends[i + 1]) for i in range(len(blocks))]
        self.rows, self.width = len(blocks[0].full_codes()), int(ends[-1])
        rest = [i for i in range(len(blocks)) if i not in grouped]
        self.others = np.concatenate([columns[i] for i in rest])
        self.grouped = np.column_stack([columns[i] for i in grouped]) if grouped else np.zeros((0, 1), dtype=np.intp)
        parts = [(blocks[i], columns[i]) for i in rest]
        parts = _paired(parts) if self.rows > 50_000 and not grouped and len(parts) < 50 else parts
        parts.sort(key=lambda part: (part[0].codes is not None, part[0].values is not None))
        order = [block for block, _ in parts]
        starts = np.cumsum([0, *(block.table.shape[0] for block in order)])
        require_room(max(len(self.others), int(starts[-1])))
        tables = sparse.block_diag([sparse.csr_array(block.table) for block in order], format="csc")
        tables = sparse.csr_array(tables[:, np.argsort(np.concatenate([own for _, own in parts]))])
        # Small sparse products cost more in overhead than they save.
        self.tables: Matrix = dense(tables) if tables.shape[0] * tables.shape[1] < 100_000 else tables
        coded = [(block, start) for block, start in zip(order, starts[:-1], strict=True) if block.codes is not None]
        self.dense = self._side_by_side([block.full_values() for block in order if block.codes is None], np.float64)
        self.codes = self._side_by_side([block.full_codes() for block, _ in coded], np.int32)
        self.codes += np.array([start for block, start in coded for _ in range(block.full_codes().shape[1])], np.int32)
        self.values = self._side_by_side([block.values for block, _ in coded if block.values is not None], np.float64)
        self.group: Any = np.zeros(0, dtype=np.int32)
        self.slope: Any = np.zeros(0)
        self._levels, self._kept = 0, np.zeros(0, dtype=np.intp)
        if grouped:
            indicators = blocks[grouped[0]].table
            self._levels, self._kept = indicators.shape[0], np.flatnonzero(np.diff(indicators.indptr))
            self.group = np.array(blocks[grouped[0]].full_codes()[:, 0], dtype=np.int32)
            self.slope = np.array(blocks[grouped[1]].full_values()[:, 0]) if len(grouped) > 1 else self.slope
        self.sort_levels()

    def sort_levels(self) -> None:
        """Within long runs of rows, so that a large table of the levels is swept, not hit at random."""
        self._by_level: Codes | None = None
        if self._levels * self.tables.shape[0] < 2**19:
            return
        keys = (self.group >> max(self._levels.bit_length() - 16, 0)).astype(np.uint16)
        runs = threaded(lambda run: run.start + np.argsort(keys[run], kind="stable"), ranges(0, len(keys), 2**17))
        self._by_level = np.concatenate(runs).astype(np.uint32)

    def _side_by_side(self, parts: list[Any], kind: type) -> Any:
        out: Any = np.empty((self.rows, sum(part.shape[1] for part in parts)), dtype=kind)
        if parts:
            self.each_run(lambda rows: np.concatenate([part[rows] for part in parts], axis=1, out=out[rows]), 8192)
        return out

    def take(self, rows: Codes) -> Design:
        part = copy.copy(self)
        part.__dict__.pop("_picks", None)
        part.rows = len(rows)
        part.dense, part.codes, part.values = (a.take(rows, axis=0) for a in (self.dense, self.codes, self.values))
        part.group, part.slope = (a[rows] if len(a) else a for a in (self.group, self.slope))
        part.sort_levels()
        return part

    def _slots(self, rows: slice) -> _Slots:
        return self.dense[rows], self.codes[rows], self.values[rows], self.group[rows], self.slope[rows]

    def _sorted_slots(self, rows: slice) -> tuple[Codes | slice, _Slots]:
        """A run of the rows in the order of their levels, and their slots."""
        if self._by_level is None:
            return rows, self._slots(rows)
        some = self._by_level[rows].astype(np.intp)
        return some, cast(_Slots, [own.take(some, axis=0) if len(own) else own for own in self._slots(slice(None))])

    def _lanes[T](self, work: Callable[[Iterator[slice]], T], size: int = _RUN) -> list[T]:
        """Give each core its own runs of rows, so that it needs just one set of sums."""
        lanes = ranges(0, self.rows, max(8192, -(-self.rows // usable_cores())))
        return threaded(lambda lane: work(iter(ranges(lane.start, lane.stop, size))), lanes)

    def each_run[T](self, work: Callable[[slice], T], size: int = _RUN) -> list[T]:
        return [result for lane in self._lanes(lambda runs: [work(rows) for rows in runs], size) for result in lane]

    def sweep(
        self, beta: Array | None, offset: Array, work: Callable[[slice, Array], Array] | None = None
    ) -> tuple[Array, Array]:
        """One pass: the linear predictor eta, and X' times `work(rows, eta[rows])`."""
        eta, own = np.empty(self.rows), np.zeros((self._levels, self.grouped.shape[1]))
        if beta is not None:
            raw, own[self._kept] = floats(self.tables @ beta[self.others]), beta[self.grouped]

        def lane(runs: Iterator[slice]) -> tuple[Array, Array]:
            sums = np.zeros(self.tables.shape[0]), np.zeros(own.shape)
            for rows in runs:
                eta[rows] = offset[rows]
                if beta is not None:
                    kernels.add_predictor(*self._slots(rows), raw, own, eta[rows])
                if work is None:
                    continue
                # A trial step may overflow. The loss is then not finite, and the step is halved.
                with np.errstate(all="ignore"):
                    kernels.add_sums(*self._slots(rows), _writable(work(rows, eta[rows])), *sums)
            return sums

        out = np.empty(self.width)
        with np.errstate(all="ignore"):
            raws, owns = zip(*self._lanes(lane), strict=True)
            out[self.others], out[self.grouped] = self.tables.T @ sum(raws), floats(sum(owns))[self._kept]
        return eta, out

    def gram(self, weights: Array) -> Gram:
        """X'WX."""
        raw, numbers, size = self.tables.shape[0], self.dense.shape[1], self.grouped.shape[1]
        weights = _writable(weights)
        # A table of the largest factor against the slots pays only if a fair share of its cells are used.
        tabulated = raw == numbers or self._levels * raw <= np.clip(4 * self.codes.size, 2**16, 2**25)

        def lane(runs: Iterator[slice]) -> tuple[Array, Array, Array]:
            half, own = np.zeros((raw, raw)), np.zeros((self._levels, size, size))
            cross = np.zeros((self._levels, size, raw if tabulated else numbers))
            for rows in runs:
                x, w = self.dense[rows], weights[rows]
                half[:numbers, :numbers] += 0.5 * (x.T * w) @ x
                kernels.add_crosstabs(*self._slots(rows)[:3], w, half)
                if self._levels:
                    some, slots = self._sorted_slots(rows)
                    kernels.add_group_crosstabs(*slots, weights[some], own, cross)
            return half, own, cross

        half, own, cross = (sum(parts[1:], parts[0]) for parts in zip(*self._lanes(lane, 8192), strict=True))
        core = floats(self.tables.T @ (self.tables.T @ half).T)
        # A factor that keeps its first levels, as a credibility term does, needs no copy.
        cross = cross[: len(self._kept)] if self._kept[-1:].sum() < len(self._kept) else cross[self._kept]
        cross = cross.reshape(-1, cross.shape[2])
        if not tabulated:
            mine, slots = self._picks
            counted = (
                sparse.csr_array((mine.data * weights[mine.indices], mine.indices, mine.indptr), mine.shape) @ slots
            )
            cross = sparse.hstack([sparse.csr_array(cross), counted[:, numbers:]], format="csr")
        cross = cross @ (self.tables if tabulated else sparse.csr_array(self.tables))
        cross = dense(cross) if not tabulated and cross.nnz > 0.2 * np.prod(cross.shape) else cross
        return Gram(self.grouped, self.others, own[self._kept], cross, core + core.T)

    @cached_property
    def _picks(self) -> tuple[Matrix, Matrix]:
        """The largest factor's columns, transposed, and the slots, as sparse matrices."""
        size = self.grouped.shape[1]
        levels = self.group[:, None] * size + np.arange(size)
        values = np.column_stack([np.ones(self.rows), self.slope]) if size > 1 else np.ones((self.rows, 1))
        mine = Block(levels, values, sparse.eye_array(self._levels * size)).matrix().T.tocsr()
        values = np.column_stack([np.ones((self.rows, self.codes.shape[1] - self.values.shape[1])), self.values])
        slots = Block(self.codes, values, sparse.eye_array(self.tables.shape[0])).matrix()
        return mine[(self._kept[:, None] * size + np.arange(size)).ravel()], slots

    def leverages(self, covariance: Covariance) -> Array:
        """x' covariance x for each row x."""
        raw = np.ascontiguousarray(self.tables @ (self.tables @ covariance.core).T)
        out, numbers = np.empty(self.rows), self.dense.shape[1]

        def others(rows: slice) -> None:
            out[rows] = np.einsum("ij,ij->i", self.dense[rows] @ raw[:numbers, :numbers], self.dense[rows])
            kernels.add_slot_forms(*self._slots(rows)[:3], raw, out[rows])

        self.each_run(others, 8192)
        for part in covariance.level_ranges(len(raw)):
            self._add_group_forms(self._kept[part], *covariance.levels(part), out)
        return out

    def _add_group_forms(self, levels: Codes, own: Array, cross: Array, out: Array) -> None:
        first, size = int(levels[0]), own.shape[1]
        blocks, against = (np.zeros((levels[-1] - first + 1, size, width)) for width in (size, self.tables.shape[0]))
        blocks[levels - first] = own
        against[levels - first] = (cross.reshape(-1, cross.shape[2]) @ self.tables.T).reshape(len(own), size, -1)

        def add(rows: slice) -> None:
            some, slots = self._sorted_slots(rows)
            kernels.add_group_forms(*slots, first, blocks, against, forms := np.zeros(rows.stop - rows.start))
            out[some] += forms

        self.each_run(add, 8192)


def _paired(parts: list[tuple[Block, Codes]]) -> list[tuple[Block, Codes]]:
    """With the smallest factors joined, since a crosstab costs the square of their number. Each has its columns."""

    def size(part: tuple[Block, Codes]) -> float:
        block = part[0]
        return float(block.table.shape[0] if block.values is None and block.full_codes().shape[1] == 1 else np.inf)

    parts = sorted(parts, key=size)
    while len(parts) > 2 and size(parts[0]) * size(parts[1]) <= 160 and size(parts[2]) < np.inf:
        (a, first), (b, second), *others = parts
        parts = sorted([(a.beside(b), np.append(first, second)), *others], key=size)
    return parts


def _writable(values: Array) -> Array:
    """Numba would compile each kernel again for a read-only or strided array."""
    return np.require(values, requirements=["C", "W"])
