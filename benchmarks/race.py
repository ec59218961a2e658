"""Race jitgraph against its interpreter and its peers: `python -m benchmarks.race --help`.

Each contestant has a process of its own. For each workload all are checked against NumPy, and then timed in
alternating rounds. A time is the median, over the rounds, of each round's median call.
"""

import argparse
import json
import multiprocessing
import statistics
import time
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks import more_workloads, workloads
from benchmarks.contestants import CONTESTANTS

SETS = {"main": workloads.WORKLOADS, "more": more_workloads.WORKLOADS}
EVERY = workloads.WORKLOADS | more_workloads.WORKLOADS
ROUND_SECONDS = 0.1
REST_SECONDS = 0.03  # lets the last contestant's threads stop spinning


def disagreement(got, want, is_loose):
    """Why a result is wrong, if it is. OpenCV rounds between its steps, so it gets more room."""
    got = np.asarray(got)
    if got.shape != want.shape:
        return f"shape {got.shape}"
    error = np.abs(got.astype(float) - want)
    if want.dtype.kind == "f":
        allowed = (5e-3 if is_loose else 1e-4) * np.abs(want).max()
    else:
        allowed = (2 if is_loose else 1) * (want.dtype == np.uint8 and want.max() > 1)
    share = np.mean(~(error <= allowed))  # a last bit can tip a comparison or a tie
    return f"{share:.1%} of the elements differ" if share > 1e-3 else None


def serve(name, connection):
    call = None
    while request := connection.recv():
        if request == "time":
            times, end = [], time.perf_counter() + ROUND_SECONDS
            while (start := time.perf_counter()) < end or len(times) < 2:
                call()
                times.append(time.perf_counter() - start)
            connection.send(statistics.median(times))
            continue
        workload = EVERY[request[0]]
        arguments = workload.make_args(np.random.default_rng(0), *request[1:])
        try:
            call = CONTESTANTS[name](workload, arguments)
            wrong = call and name != "copy" and disagreement(call(), workload.fn(*arguments), name == "opencv")
            connection.send(f"wrong: {wrong}" if wrong else "ready" if call else "")
        except ImportError as error:
            connection.send(f"missing: {error}")
        except Exception as error:
            connection.send(f"failed: {type(error).__name__}: {str(error)[:200]}")


def race(names, sizes, entrants, rounds):
    """Milliseconds by size, workload and contestant, and what went wrong."""
    context, pipes, results, problems = multiprocessing.get_context("spawn"), {}, {}, {}
    for entrant in entrants:
        pipes[entrant], theirs = context.Pipe()
        context.Process(target=serve, args=(entrant, theirs)).start()

    def ask(entrant, request):
        time.sleep(REST_SECONDS)
        pipes[entrant].send(request)
        return pipes[entrant].recv()

    try:
        for size, name in tqdm([(size, name) for size in sizes for name in names], leave=False, disable=None):
            states = {entrant: ask(entrant, (name, *map(int, size.split("x")))) for entrant in entrants}
            for entrant, state in states.items():
                if state not in ("ready", ""):
                    problems.setdefault(f"{entrant} {state}", []).append(name)
            ready = [entrant for entrant in entrants if states[entrant] == "ready"]
            times = [[ask(entrant, "time") for entrant in ready] for _ in range(rounds)]
            results.setdefault(size, {})[name] = dict(zip(ready, 1e3 * np.median(times, axis=0)))
    finally:
        for pipe in pipes.values():
            pipe.send(None)
    return results, problems


RIVALS = {"JAX, torch": ("jax", "torch"), "OpenCV": ("opencv",), "NumPy": ("numpy",), "interpreter": ("interpreter",)}


def speed_ups(rows, rivals):
    """How many times faster jitgraph is than the fastest of `rivals`, for each workload that they ran."""
    best = {name: min([row[rival] for rival in rivals if rival in row], default=None) for name, row in rows.items()}
    return {name: best[name] / row["jitgraph"] for name, row in rows.items() if best[name] and "jitgraph" in row}


def table(size, rows, entrants):
    ratios = {title: found for title, rivals in RIVALS.items() if (found := speed_ups(rows, rivals))}
    lines = [[f"{size}, ms", *entrants, *[f"vs {title}" for title in ratios]]]
    lines.append(["-"] + ["-:"] * (len(lines[0]) - 1))
    for name, row in rows.items():
        times = [f"{row[entrant]:.3g}" if entrant in row else "" for entrant in entrants]
        lines.append([name, *times, *[f"{found[name]:.2f}x" if name in found else "" for found in ratios.values()]])
    for title, summary in (("geometric mean", statistics.geometric_mean), ("worst", min)):
        lines.append([title, *[""] * len(entrants), *[f"{summary(found.values()):.2f}x" for found in ratios.values()]])
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def chart(size, rows, path):
    from matplotlib.figure import Figure

    ratios = dict(sorted(speed_ups(rows, RIVALS["JAX, torch"]).items(), key=lambda pair: pair[1]))
    figure = Figure(figsize=(7, 0.24 * len(ratios) + 1.1), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color="#3b76af")
    axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios.values()], padding=3)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.margins(x=0.1, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    mean = statistics.geometric_mean(ratios.values())
    axes.set_title(f"Speed over the faster of JAX and torch.compile\n{size}, geometric mean {mean:.1f}x")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["main"], help=f"names, or the sets {' and '.join(SETS)}")
    parser.add_argument("--sizes", nargs="+", default=["1080x1920"], metavar="HxW")
    parser.add_argument("--against", nargs="*", default=list(CONTESTANTS)[1:], choices=list(CONTESTANTS)[1:])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="draw the first size to this file")
    parser.add_argument("--json", type=Path, help="save the times to this file")
    options = parser.parse_args()
    names = [name for word in options.workloads for name in SETS.get(word, [word])]
    if unknown := [name for name in names if name not in EVERY]:
        parser.error(f"no workload is called {unknown[0]}; there are {', '.join(EVERY)}")
    entrants = ["jitgraph", *options.against]
    results, problems = race(names, options.sizes, entrants, options.rounds)
    for size, rows in results.items():
        print(table(size, rows, entrants), end="\n\n")
    for problem, where in problems.items():
        print(f"{problem} ({', '.join(dict.fromkeys(where))})")
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.chart:
        chart(options.sizes[0], results[options.sizes[0]], options.chart)
    raise SystemExit(any(problem.startswith("jitgraph") for problem in problems))


if __name__ == "__main__":
    main()
