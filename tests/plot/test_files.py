"""Pictures, films and pages on disk, from the library and the command line."""

import io
import json
import os
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image

import mdpkit as mk
from mdpkit.cli import main
from tests.support.browser import needs_browser, seen_in_browser

BEAM = mk.problems.beam_grid()

#: Moves the slider, then presses Play, and notes what is on view each time.
DRIVER = """<script>
const slider = document.querySelector("input"), seen = [];
const look = () => {
  const frames = [...document.images];
  const shown = frames.filter(frame => frame.offsetHeight > 0 && frame.naturalWidth > 0);
  seen.push([shown.map(frame => frames.indexOf(frame)), document.querySelector("output").value]);
};
addEventListener("load", () => {
  look();
  slider.stepUp(2);
  slider.dispatchEvent(new Event("input"));
  look();
  slider.stepDown(2);
  document.querySelector("button").click();
  setTimeout(() => {
    look();
    seen.push(window.hijacked ?? false);
    document.body.innerHTML = "<pre></pre>";
    document.querySelector("pre").textContent = JSON.stringify(seen);
  }, 3000);
});
</script>"""


@pytest.fixture(scope="module")
def film():
    return mk.plot.animate(mk.value_iteration(BEAM, sweeps=3, history=True), colorbar=False)


def test_frames_share_one_scale_and_one_layout(film):
    assert film.captions == [f"iteration {k}" for k in range(4)]
    frames = [np.asarray(Image.open(io.BytesIO(frame)).convert("RGB")) for frame in film.frames]
    height, width, _ = frames[0].shape
    # The top left cell is worth 0, then 10: the lowest value of all, and the highest.
    lowest, highest = matplotlib.colormaps["viridis"]([0.0, 1.0], bytes=True)[:, :3]
    seen = [frame[int(0.255 * height), int(0.16 * width)] for frame in frames]
    np.testing.assert_allclose(seen, [lowest, highest, highest, highest], atol=8)


def test_a_gif_holds_every_frame(film, tmp_path):
    film.save(tmp_path / "film.GIF")
    with Image.open(tmp_path / "film.GIF") as gif:
        assert (gif.format, gif.n_frames, gif.info["duration"]) == ("GIF", 4, 250)
        gif.seek(3)
        last = np.asarray(gif.convert("RGB"), float)
    assert np.abs(last - Image.open(io.BytesIO(film.frames[3])).convert("RGB")).mean() < 2


def test_a_page_needs_no_other_file(film, tmp_path):
    film.save(tmp_path / "film.html")
    links = re.findall(r'(?:src|href)="(.{0,14})', (tmp_path / "film.html").read_text("utf-8"))
    assert links == ["data:image/png"] * 4


@needs_browser
def test_the_slider_moves_in_a_browser_and_captions_stay_text(film, tmp_path):
    hostile = '"></title><script>window.hijacked = true</script>$last'
    page = tmp_path / "film.html"
    mk.plot.Animation(hostile, [*film.captions[:3], hostile], film.frames).save(page)
    seen = seen_in_browser(page, DRIVER)
    assert seen == [[[0], "iteration 0"], [[2], "iteration 2"], [[3], hostile], False]


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.png", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml"), ("a.JPG", b"\xff\xd8")],
)
def test_saving_leaves_matplotlibs_state_alone(name, start, tmp_path):
    settings = dict(matplotlib.rcParams.copy())
    mk.plot.save(mk.solve(mk.problems.forest()), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert not pyplot.get_fignums()
    assert dict(matplotlib.rcParams.copy()) == settings


def test_the_command_line_draws_with_no_display(tmp_path):
    environment = {k: v for k, v in os.environ.items() if "DISPLAY" not in k}
    environment["MPLBACKEND"] = "tkagg"
    command = [sys.executable, "-m", "mdpkit", "solve", "beam-grid", "--json", "--plot"]
    done = subprocess.run([*command, tmp_path / "a.png"], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["values"]["1"] == pytest.approx(29.07822041)
    assert Image.open(tmp_path / "a.png").format == "PNG"


COMMANDS = {
    "solve": ["solve", "forest"],
    "evaluate": ["evaluate", "forest"],
    "learn": ["learn", "forest", "--steps", "200"],
    "compare": ["compare", "forest", "--steps", "200", "--seeds", "2"],
}


@pytest.mark.parametrize(
    ("name", "shown"),
    [("solve", "best action"), ("evaluate", "value"), ("learn", "step"), ("compare", "loss")],
)
def test_each_command_draws_its_result(name, shown, tmp_path):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert main([*COMMANDS[name], "--plot", str(tmp_path / "a.svg")]) == 0
    assert f">{shown}</text>" in (tmp_path / "a.svg").read_text("utf-8")


def test_a_horizon_is_filmed_step_by_step(tmp_path):
    page = tmp_path / "plan.html"
    assert main(["solve", "inventory", "--horizon", "2", "--json", "--plot", str(page)]) == 0
    assert re.findall('alt="(.*?)"', page.read_text("utf-8")) == ["step 0", "step 1"]


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(
    ("path", "message"), [("a.docx", "must end in"), ("absent/a.png", "does not exist")]
)
def test_a_bad_path_is_reported_before_any_work(name, path, message, tmp_path, capsys):
    # Reading this model would be the first work, and would fail with another message.
    assert main([name, "missing.csv", "--plot", str(tmp_path / path)]) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_film_checks_its_path_first(tmp_path):
    with pytest.raises(mk.ModelError, match=r"must end in one of \.gif, \.html"):
        mk.plot.animate(None, tmp_path / "film.mp4")
