"""The first page of a search, against ripgrep reading the same files."""

from collections.abc import Iterator

from ..data import RARE_WORD, Dataset, Json
from ..peers import ripgrep_count
from ..report import Result, faster, grows
from ..sidecar import Sidecar
from ..timing import Contender, contender, expect, interleave
from ..workspace import Workspace

COMMON_WORD = "return"
HITS = 20
# Each question, and its words that are no stop words.
QUESTIONS = {
    "common words": ("why does the function return an error for a missing file?", "function return error missing file"),
    "a rare word": (f"when did we change the {RARE_WORD} parser?", f"change {RARE_WORD} parser"),
}


def search(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.sessions()
    with workspace.sidecar(workspace.store(dataset)) as sidecar:
        for kind, word in ("common", COMMON_WORD), ("rare", RARE_WORD):
            contenders = {
                "default": _ours(sidecar, dataset, word),
                "recency": _ours(sidecar, dataset, word, order="recency"),
                "ripgrep": _ripgrep(dataset, word),
            }
            times = interleave(3, contenders, burst=3)
            work = f"Search {dataset.entries:,} entries, {HITS} hits of a {kind} word"
            yield faster(work, times["default"], "ripgrep", times["ripgrep"], at_least=20)
            yield grows(f"{work}, by recency", times["recency"], "ours by relevance", times["default"], at_most=2)


def question(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.sessions()
    with workspace.sidecar(workspace.store(dataset)) as sidecar:
        for kind, (text, words) in QUESTIONS.items():
            contenders = {"ours": _ask(sidecar, dataset, text), "ripgrep": _ripgrep(dataset, *words.split())}
            times = interleave(3, contenders, burst=3)
            work = f"Rank {dataset.sessions:,} sessions for a question with {kind}"
            yield faster(work, times["ours"], "ripgrep", times["ripgrep"], at_least=20)


def _ask(sidecar: Sidecar, dataset: Dataset, text: str) -> Contender:
    rare = {sidecar.ids[native] for native in dataset.rare}

    def check(hits: list[Json]) -> None:
        expect("distinct hits", len({(hit["sessionId"], hit["entryId"]) for hit in hits}), HITS)
        expect("hits without a match", [hit for hit in hits if not hit["matches"]], [])
        if RARE_WORD in text:
            expect("the first session has the rare word", hits[0]["sessionId"] in rare, True)

    return contender(lambda: sidecar.call("session/search", query=text, match="best", limit=HITS)["hits"], check)


def _ours(sidecar: Sidecar, dataset: Dataset, word: str, **order: str) -> Contender:
    rare = [sidecar.ids[native] for native in dataset.rare]

    def check(hits: list[Json]) -> None:
        sessions, moments = [hit["sessionId"] for hit in hits], [hit["at"] for hit in hits]
        expect("distinct hits", len({(hit["sessionId"], hit["entryId"]) for hit in hits}), HITS)
        expect("snippets without the word", [hit for hit in hits if word not in hit["snippet"].lower()], [])
        if order:
            expect("the times of the hits", moments, sorted(moments, reverse=True))
        if word == RARE_WORD:
            expect("hits in other sessions", set(sessions) - set(rare[:HITS] if order else rare), set())

    return contender(lambda: sidecar.call("session/search", query=word, limit=HITS, **order)["hits"], check)


def _ripgrep(dataset: Dataset, *words: str) -> Contender:
    def check(lines: int) -> None:
        is_right = lines == len(dataset.rare) if words == (RARE_WORD,) else lines >= HITS
        expect(f"ripgrep's count of {lines} is right", is_right, True)

    return contender(lambda: ripgrep_count(dataset, *words), check)
