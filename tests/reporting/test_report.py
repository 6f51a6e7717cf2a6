"""The report is read back from its markup, and its figures are checked against closed forms."""

import base64
import hashlib
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.stats import uniform

import mdpkit as mk
from mdpkit.cli import main
from tests.support.browser import needs_browser, seen_in_browser

HOSTILE = [
    "</script><script>window.hijacked = 1</script>",
    '"><img src=x onerror="window.hijacked = 1">',
    "<!--<script>",
    "&lt;b&gt; $x^$",
]
ROAD = [
    ("good", "leave", "good", 0.8, 0),
    ("good", "leave", "bad", 0.2, 0),
    ("bad", "leave", "bad", 1, 10),
    ("bad", "mend", "good", 1, 10),
]


class Page(HTMLParser):
    """A page's elements, its words, and the rows of its table of states."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.pieces = [], []
        self.feed(markup := path.read_text("utf-8"))
        self.words = " ".join(" ".join(self.pieces).split())
        self.rows = json.loads(re.search('id="rows">(.*?)</script>', markup)[1])

    def handle_starttag(self, name, attributes):
        self.elements.append((name, dict(attributes)))

    def handle_data(self, data):
        self.pieces += [data] * (self.lasttag not in ("script", "style"))


@pytest.fixture
def written(tmp_path):
    def write(result, **options):
        mk.report(result, tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return write


def road():
    spend = {"spend": lambda state, action: 6 * (action == "mend")}
    return mk.MDP.from_rows(ROAD, measures=spend, minimize=True, start="good", discount=0.9)


def test_values_second_bests_and_shares_are_the_closed_forms(written):
    page = written(mk.solve(road()))
    # Mending: good = 0.9 (0.8 good + 0.2 bad), bad = 10 + 0.9 good; a road is bad 1 step in 6.
    good = 1.8 / (1 - 0.72 - 0.162)
    bad = 10 + 0.9 * good
    assert page.rows == [
        ["good", "leave", f"{good:.6g}", f"{0.6 * good:.6g}", "", "", "83.3%"],
        [
            "bad",
            "mend",
            f"{bad:.6g}",
            f"{0.6 * bad:.6g}",
            "leave",
            f"{10 - 0.1 * bad:.4g}",
            "16.7%",
        ],
    ]
    assert f"Expected total cost {good:.6g} from the start" in page.words
    assert "Transitions 4" in page.words


def test_a_limit_comes_with_its_price(written):
    words = written(mk.solve(road(), limits={"spend": 6})).words
    assert "spend 6 from the start; the limit is at most 6" in words
    assert "Price of spend 5.357 raising the limit by 1 lowers the cost" in words
    assert "bad leave 68.9%, mend 31.1%" in words and "second best" not in words


@pytest.mark.parametrize("solved", [10**6, 0])
def test_a_process_that_ends_shares_out_its_steps_until_then(written, monkeypatch, solved):
    monkeypatch.setattr("mdpkit.reporting.whereabouts._SOLVED", solved)
    rows = [("a", "go", "b", 1, 0), ("b", "go", "b", 0.75, 0)]
    rows += [("b", "go", "won", 0.05, 1), ("b", "go", "lost", 0.2, 0)]
    words = written(mk.solve(mk.MDP.from_rows(rows, discount=1, start="a"))).words
    assert "b 80.0% a 20.0%" in words and "lost 80.0% won 20.0%" in words


def test_a_factored_model_that_is_too_large_to_rank_or_list_says_so(written, monkeypatch):
    monkeypatch.setattr("mdpkit.reporting.findings._RANKED", 200)
    monkeypatch.setattr("mdpkit.reporting.state_table._MOST_BYTES", 9000)
    offers = mk.FactoredMDP(
        states={"price": range(40), "age": range(12)},
        actions={"choice": ["keep", "sell"]},
        reward=lambda price, choice: (choice == "sell") * (price - 30.5),
        transitions={"price": lambda price: price, "age": lambda age: age},
        discount=0.5,
        start=(33, 4),
    )
    page = written(mk.solve(offers))
    assert "If price ≥ 31: sell Otherwise keep" in page.words
    assert f"holds {len(page.rows)} of the 480 states" in page.words and "only 100 of" in page.words
    assert ["price=33, age=4", "sell", "5", "keep", "2.5", "100%"] in page.rows


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: mk.solve_average(road()), "Average cost per step in the long run 1.66667"),
        (lambda: mk.solve_horizon(road(), 2), "Expected total cost over 2 steps 1.8 "),
        (lambda: mk.evaluate(road(), ["leave", "leave"]), "need not be the best"),
        (lambda: mk.solve_robust(road(), interval=0.1), "cost in the worst case 21.2598"),
        (
            lambda: mk.evaluate(
                road(),
                mk.Lottery([{"good": "leave", "bad": x} for x in ("leave", "mend")], [0.25, 0.75]),
            ),
            "Policy 2, with a chance of 75.0%",
        ),
    ],
)
def test_other_objectives_are_named(written, make, words):
    assert words in written(make()).words


def test_a_sensitivity_brings_its_base_and_where_the_action_changes(written):
    def bet(chance):
        rows = [("s", "bet", "won", chance, 10), ("s", "bet", "lost", 1 - chance, 0)]
        return mk.MDP.from_rows([*rows, ("s", "sell", "won", 1, 4)], discount=1, start="s")

    words = written(mk.sensitivity(bet, {"chance": (0.1, 0.7, 0.9)}, points=3)).words
    assert "It is for chance = 0.7. Expected total reward 7 " in words and "varies 4 to 9" in words
    assert re.search(r"at 0\.(4|39\d+|40\d+): sell to bet", words)
    drawn = mk.sensitivity(bet, {"chance": uniform(0.5, 0.4)}, draws=40)
    words = written(drawn).words
    assert "Worth of knowing more 0 " in words and "bet 100.0%" in words


def hostile_solution():
    states = [*HOSTILE, "\u202e\x00" + "long" * 10**5, *(f"k={k}" for k in range(60))]
    rows = [(s, a, s, 1, k * j) for k, s in enumerate(states) for j, a in enumerate(HOSTILE[:2])]
    return mk.solve(mk.MDP.from_rows(rows, discount=0.5, measures={HOSTILE[1]: 1}))


def test_labels_stay_text_and_nothing_is_fetched(written, tmp_path):
    page = written(hostile_solution(), title=HOSTILE[0])
    assert [row[0] for row in page.rows[:4]] == HOSTILE and all(x in page.words for x in HOSTILE)
    assert [name for name, _ in page.elements].count("script") == 2
    for _, attributes in page.elements:
        assert attributes.get("src", "data:").startswith("data:")
        assert not {"href", "onerror"} & {*attributes}
    assert "\u202e" not in page.words and (tmp_path / "report.html").stat().st_size < 300_000


DRIVER = """
const firsts = () => [...table.tBodies[0].rows].map((row) => row.cells[0].textContent);
const typed = (text) => { search.value = text; search.oninput(); return firsts(); };
const seen = [typed("k = 3"), typed("hijacked img").slice(0, 2), typed("").length];
more.click();
seen.push(firsts().length);
headings[2].firstChild.click();
headings[2].firstChild.click();
seen.push(firsts()[0], Boolean(window.hijacked));
document.body.appendChild(document.createElement("pre")).textContent = JSON.stringify(seen);
"""


@needs_browser
def test_the_table_searches_and_sorts_in_a_browser(tmp_path):
    mk.report(hostile_solution(), page := tmp_path / "report.html", title=HOSTILE[0])
    digest = base64.b64encode(hashlib.sha256(DRIVER.encode()).digest()).decode()
    markup = page.read_text("utf-8").replace("script-src", f"script-src 'sha256-{digest}'")
    page.write_text(markup, "utf-8")
    seen = seen_in_browser(page, f"<script>{DRIVER}</script>")
    assert seen == [["k=3"], HOSTILE[:2], 50, 65, "k=59", False]


def test_the_command_line_and_refusals(tmp_path, capsys):
    mk.save(road(), model := tmp_path / "road.npz")
    page = tmp_path / "a.html"
    for command in "solve", "evaluate":
        assert main([command, str(model), "--report", str(page)]) == 0
        assert Page(page).words.startswith("road.npz road.npz")
    for line in "solve forest --report a.pdf", f"solve tiger --report {page}":
        assert main(line.split()) == 2
    assert "name an .html file" in capsys.readouterr().err
    before, best = page.read_bytes(), mk.solve(road())
    for thing in road(), best.policy, mk.expected_steps(road(), best), np.zeros(2):
        with pytest.raises(mk.ModelError, match=f"not of this {type(thing).__name__}"):
            mk.report(thing, page)
    assert page.read_bytes() == before
