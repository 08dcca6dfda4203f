"""python draw.py CHART RESULT...: a panel of bars for each race. The chart's suffix picks its format."""

import json
import sys
from pathlib import Path
from statistics import median

import matplotlib
from matplotlib.figure import Figure

OURS, OTHERS, INK = "#1f6feb", "#b1bac4", "#24292f"
STYLE = {"font.size": 9, "text.color": INK, "svg.hashsalt": "the same results give the same file"}


def draw_race(axes, title, unit, ours, rates):
    names = sorted(rates, key=lambda name: median(rates[name]))
    fastest = max(map(max, rates.values()))
    for at, name in enumerate(names):
        middle, lowest, highest = (summary(rates[name]) for summary in (median, min, max))
        axes.barh(at, middle, height=0.7, color=OURS if name in ours else OTHERS)
        axes.hlines(at, lowest, highest, color=INK, linewidth=1)
        axes.text(highest + fastest / 80, at, f"{round(middle, -3):,.0f}", va="center")
    axes.set(xlim=(0, fastest * 1.15), ylim=(-0.6, len(names) - 0.4), xticks=[])
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.set_title(f"{title} ({unit}/s)", loc="left", fontsize=10, fontweight="bold")


def draw(chart, races):
    bars = [len(race["rates"]) for race in races]
    figure = Figure(figsize=(8, 0.26 * sum(bars) + 0.45 * len(races) + 0.3), layout="constrained")
    for axes, race in zip(figure.subplots(len(races), height_ratios=bars), races, strict=True):
        draw_race(axes, **race)
    figure.supxlabel(
        "Bars are medians, and lines the range of the rounds. Each panel has its own scale.", size=8
    )
    figure.savefig(chart, metadata={"Date": None})


if __name__ == "__main__":
    with matplotlib.rc_context(STYLE):
        draw(sys.argv[1], [json.loads(Path(name).read_text()) for name in sys.argv[2:]])
