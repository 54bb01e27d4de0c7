"""Streamer's defaults beside the best tuned peer in each cell.

    python -m benchmarks.accuracy FOLDER       every CSV recording in it, against 12 peers
    python -m benchmarks.accuracy --chaotic    held-out chaotic systems, against ESN, NVAR, analog

Tuning the peers takes most of the time, so their scores are kept in the file `--peer-scores`.
"""

import argparse
import csv
import warnings
from pathlib import Path

import numpy as np

import streamer
from benchmarks import chaotic, peers
from benchmarks.protocol import HORIZONS, LONGEST, Case, nrmse, recording, scored_origins

CHAOS_PEERS = ("persistence", "esn_rls", "esn_direct", "nvar", "analog")


def peer_scores(case: Case, names: tuple[str, ...], kept: Path) -> np.ndarray:
    """(peers, horizons), from the file where it has them."""
    if not kept.exists():
        kept.write_text("dataset,peer,settings,horizon,nrmse\n")
    with kept.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["dataset"] == case.name]
    table = []
    for name in names:
        scores = [float(row["nrmse"]) for row in rows if row["peer"] == name]
        if not scores:
            scores = peers.tuned_nrmse(name, case)
            with kept.open("a", newline="") as file:
                new = zip(HORIZONS, scores, strict=True)
                csv.writer(file).writerows((case.name, name, "", h, score) for h, score in new)
        table.append(scores)
    return np.array(table)


def our_scores(case: Case, **settings: object) -> np.ndarray:
    """NRMSE, and the coverage and score of the 90% intervals, by horizon.

    That score is the width plus 20 times the distance of a miss, over the channel's spread.
    """
    out = streamer.Stream(horizon=LONGEST, **settings).push(case.x, case.u)
    origins, steps = scored_origins(len(case.rows)), np.array(HORIZONS)
    every = np.array(scored_origins(len(case.rows), stride=1))
    came = case.x[np.add.outer(every, steps)]
    lower, upper = out.lower[every][:, steps - 1], out.upper[every][:, steps - 1]
    beyond = np.maximum(np.maximum(lower - came, came - upper), 0)
    score = (upper - lower + 20 * beyond) / case.x.std(axis=0)
    errors = nrmse(out.forecast[origins], origins, case.truth)
    return np.array([errors, (beyond == 0).mean(axis=(0, 2)), score.mean(axis=(0, 2))])


def compare(cases: list[Case], names: tuple[str, ...], args: argparse.Namespace) -> None:
    def cells(values: np.ndarray, form: str) -> str:
        return " / ".join(format(value, form) for value in values)

    steps = cells(HORIZONS, "d")
    print(f"\n| Case | NRMSE at h = {steps} | Over the best peer | Coverage | Interval score |")
    print("|---|---|---|---|---|")
    ratios, coverages = [], []
    for case in cases:
        theirs = peer_scores(case, names, args.peer_scores)
        ours, coverage, score = our_scores(case, seed=args.seed, effort=args.effort)
        ratios.append(ours / theirs)
        coverages.append(coverage)
        row = cells(ours, ".2g"), cells(ours / theirs.min(axis=0), ".2f"), cells(coverage, ".1%")
        print("|", " | ".join([case.name, *row, cells(score, ".3g")]), "|", flush=True)
    by_peer, covered = np.array(ratios), np.array(coverages)  # (cases, peers, horizons)
    best = by_peer.max(axis=1)
    with np.errstate(divide="ignore"):
        means = np.exp(np.log(by_peer).mean(axis=(0, 2)))
    print(
        f"\nOver the best peer in each cell: geometric mean {np.exp(np.log(best).mean()):.3f}, "
        f"mean {best.mean():.3f}, worst {best.max():.2f}, "
        f"{(best < 1).sum()} of {best.size} cells won."
        f"\nOver the best single peer ({names[means.argmax()]}): geometric mean {means.max():.3f}."
        f"\nOver persistence: worst {by_peer[:, 0].max():.2f}."
        f"\n90% intervals: {(abs(covered - 0.9) <= 0.02).sum()} of {covered.size} cells cover "
        f"88-92%; lowest {covered.min():.1%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--chaotic", action="store_true")
    parser.add_argument("--skip", nargs="*", default=[], help="recordings to leave out, by stem")
    parser.add_argument("--peer-scores", type=Path, default=Path("peer_scores.csv"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", default="balanced")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # diverging peers overflow, and are scored inf
    if args.folder:
        paths = [path for path in sorted(args.folder.glob("*.csv")) if path.stem not in args.skip]
        compare([recording(path) for path in paths], tuple(peers.PEERS), args)
    if args.chaotic:
        clean = {name: chaotic.trajectory(name) for name in chaotic.names()}
        for noise in (0, 0.01):
            compare([chaotic.case(*pair, noise) for pair in clean.items()], CHAOS_PEERS, args)


if __name__ == "__main__":
    main()
