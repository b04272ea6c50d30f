"""Benchmarks by name. Each loader reads a folder in the benchmark's official layout."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from sourcewise.experiments.benchmarks.metaqa import load_metaqa
from sourcewise.experiments.benchmarks.narrativeqa import load_narrativeqa, load_narrativeqa_summaries
from sourcewise.experiments.benchmarks.qmsum import load_qmsum
from sourcewise.experiments.benchmarks.quality import load_quality
from sourcewise.experiments.benchmarks.spider import load_spider, load_spider_realistic, load_spider_syn
from sourcewise.experiments.benchmarks.tabfact import load_tabfact
from sourcewise.experiments.benchmarks.webqsp import load_webqsp
from sourcewise.experiments.benchmarks.wikisql import load_wikisql
from sourcewise.experiments.benchmarks.wtq import load_wtq
from sourcewise.questions.question import Collection

BENCHMARKS: dict[str, Callable[[Path], Collection]] = {
    "metaqa": load_metaqa,
    "narrativeqa": load_narrativeqa,
    "narrativeqa-summaries": load_narrativeqa_summaries,
    "qmsum": load_qmsum,
    "quality": load_quality,
    "quality-html": partial(load_quality, html=True),
    "spider": load_spider,
    "spider-realistic": load_spider_realistic,
    "spider-syn": load_spider_syn,
    "tabfact": load_tabfact,
    "webqsp": load_webqsp,
    "webqsp-linked": partial(load_webqsp, give_entity=False),
    "wikisql": load_wikisql,
    "wtq": load_wtq,
}
