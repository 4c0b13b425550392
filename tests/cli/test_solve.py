"""`deform-studio solve`, as people type it."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.cli.main import main, parse
from deform_studio.cli.solve.conditions import conditions_of
from deform_studio.cli.solve.material import print_options
from deform_studio.document.core.document import Document
from deform_studio.document.core.snapshot import Entry
from deform_studio.document.simulate.command import solve_line
from deform_studio.document.simulate.scripts import study_command
from deform_studio.document.simulate.simulation import Part, Simulation
from deform_studio.elasticity import screwed_on, standing
from tests.elasticity.solids import block

STEEL = "beam.vtu --unit mm --material steel"


@pytest.fixture(autouse=True)
def beam(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEFORM_STUDIO_MATERIALS", str(tmp_path / "materials.json"))
    ds.write("beam.vtu", block())


@pytest.fixture
def figures(capsys):
    def run(line):
        capsys.readouterr()
        assert main(["solve", *shlex.split(line), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_json_is_all_that_a_fresh_process_prints(tmp_path):
    (tmp_path / "site_cfg.py").write_text("print('sfepy ran a file beside the part')")
    line = f"{STEEL} --fix x- --force x+ 0 0 -100 --out result.vtu --json"
    command = [sys.executable, "-m", "deform_studio", "solve", *line.split()]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert answer["max_displacement"] == pytest.approx(0.19, rel=0.02)
    assert answer["verdict"]["outcome"] == "holds"
    assert ds.read("result.vtu").fields["von_mises"].max() == answer["max_von_mises"]


def test_loads_add_up_however_they_are_typed(figures):
    answer = figures(
        f"{STEEL} --fix -x --slide y- --force x+ -1e2 0 -.1kN "
        "--hang box:50,-inf,10,inf,inf,10 '2 kg' "
        "--pressure patch:50,5,0 -1bar --gravity --accelerate 0 -2g 0"
    )
    weight = 0.0785 * 9.80665
    assert np.allclose(answer["reaction"], [100, 2 * weight, 200 + 2 * 9.80665 + weight])
    assert len(answer["reactions"]) == 2


def test_the_text_gives_size_reaction_verdict_and_accuracy(capsys):
    assert main(["solve", *f"{STEEL} --fix x- --hang x+ 100kg --check-accuracy".split()]) == 0
    text = capsys.readouterr().out
    for words in (
        "100 × 10 × 10 mm",
        "(0, 0, 980.7) N",
        "Fails: safety factor 0.",
        "Strain energy",
    ):
        assert words in text
    assert float(re.search(r"safety factor ([\d.]+)", text)[1]) == pytest.approx(0.399, abs=0.01)


def test_ready_studies_and_the_proposal(figures):
    stands = figures(f"{STEEL} --stand --gravity --up x")
    # Contact is iterated, and leaves a little sideways.
    assert np.allclose(stands["reaction"], [0.0785 * 9.80665, 0, 0], atol=1e-4)
    assert stands["verdict"]["tipping"]["margin"] == pytest.approx(5)
    assert np.allclose(figures(f"{STEEL} --squeeze y 1kN")["reaction"], [0, 1000, 0], atol=1e-4)
    assert "proposed" in figures(STEEL)["notes"][0]


def test_units_may_be_spelt_out_and_stand_apart(figures):
    usual = figures(f"{STEEL} --young 100GPa --fix x- --hang x+ 5kg")
    loose = "beam.vtu --unit Millimeters --material steel --young 100 GPa --fix x- --hang x+ 5 KG"
    assert figures(loose) == usual


def test_wood_is_refused_with_the_reason():
    with pytest.raises(ds.InputError, match="along its grain"):
        ds.Material.named("Oak")


def test_own_material(figures, capsys):
    assert main(shlex.split("solve --save-material 'My PLA' --material pla --young 2GPa")) == 0
    assert main(["solve", "--list-materials"]) == 0
    assert "My PLA (E 2 GPa" in capsys.readouterr().out
    assert figures("beam.vtu --unit mm --material my-pla")["material"]["young"] == 2e9
    assert figures("beam.vtu --unit mm --lame 1e9 1GPa")["material"]["poisson"] == 0.25


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("beam.vtu --material steel", "100 × 10 × 10, but in what"),
        ("beam.vtu --unit mm", "made of"),
        (f"{STEEL} --fix left --gravity", "not a region"),
        (f"{STEEL} --fix box:1,2,3,4,5,x --gravity", "two corners"),
        (f"{STEEL} --fix x- --hang x+ 5", "kilograms or newtons"),
        (f"{STEEL} --fix hole:1 --gravity", "no hole 1"),
        (f"{STEEL} --gravity", "no support"),
        (f"{STEEL} --hang far 5kg", "needs a support"),
        (f"{STEEL} --fix x- --at 1 2 3", "must follow"),
        (f"{STEEL} --fix x- --gravity --friction 0.3", "has none"),
        (f"{STEEL} --infill 20", "not a filament"),
        (f"{STEEL} --infill 0.2", "percentage"),
        (f"{STEEL} --poisson 0.5", "Poisson"),
        ("beam.vtu --unit mm --material PLA --modes --make-it-hold", "need a load"),
        (f"{STEEL} --out beam.vtu", "already exists"),
    ],
)
def test_mistakes_get_one_message(capsys, line, message):
    assert main(["solve", *line.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_study_gives_its_own_command(figures):
    supports, loads = standing(block())
    supports += [ds.Sliding("x-", (1, 1, 0)), ds.Displacement("x+", (None, 0, None))]
    loads += [ds.Pressure("z+", -3e4), ds.Force(ds.Side("y+") - ds.Side("x+", 0.5), (1, -2e-5, 3))]
    material = ds.Material.named("ABS").changed(mu="1 GPa")
    study = Simulation(unit="cm", material=material, conditions=(*supports, *loads))
    line = solve_line("beam.vtu", study)
    expected = ds.Study(block(), "cm", supports, loads).solve(study.made_of)
    answer = figures(line.removeprefix("deform-studio solve"))
    assert answer["safety_factor"] == pytest.approx(expected.verdict().factor)


def test_the_worst_load_case_decides_and_loads_before_the_first_are_in_each(figures):
    cases = "--case --hang x+ 10N --case --hang x+ 500N --case --force x+ 0 20 0"
    answer = figures(f"{STEEL} --fix x- --force x+ 5 0 0 {cases}")
    reactions = [case["reaction"] for case in answer["cases"]]
    np.testing.assert_allclose(reactions, [(-5, 0, 10), (-5, 0, 500), (-5, -20, 0)], atol=1e-4)
    assert answer["reaction"] == reactions[1] and answer["verdict"]["outcome"] == "fails"


def test_revisions_and_materials_stand_side_by_side(figures, capsys):
    ds.write("thick.vtu", block((100, 10, 20)))
    line = f"{STEEL} --fix x- --hang x+ 100N --compare thick.vtu --compare-material aluminium"
    answer = figures(line)
    sags = [one["max_displacement"] / answer["max_displacement"] for one in answer["compared"]]
    assert sags == pytest.approx([1 / 8, 210 / 69], rel=0.04)
    assert main(["solve", *line.split()]) == 0
    assert re.search(
        r"\nthick.vtu, steel +Holds +\S+ +0.024\d mm +157 g\n", capsys.readouterr().out
    )


def test_a_filament_is_a_print_unless_its_infill_is_100(figures):
    line = "beam.vtu --unit mm --material PLA --fix x- --hang x+ 1N"
    masses = [
        figures(f"{line} {more}")["mass"] for more in ("", "--infill 100", "--walls 4 --infill 0")
    ]
    cores = [0.85 * 98.2 * 8.2**2, 0, 96.4 * 6.4**2]
    assert masses == pytest.approx([1240e-9 * (10_000 - core) for core in cores], 0.02)


def test_natural_frequencies_need_no_load_and_no_support(figures):
    bending = np.sqrt(210e9 * 0.01**2 / 12 / 7850) / (2 * np.pi * 0.1**2)
    held, free = (figures(f"{STEEL} {more}") for more in ("--fix x- --modes 2", "--modes -o m.vtu"))
    assert held["frequencies"] == pytest.approx([3.516 * bending] * 2, 0.02)
    assert free["frequencies"][0] == pytest.approx(22.37 * bending, 0.04)
    assert len(ds.read("m.vtu").fields) == 6


def test_friction_counts_wherever_it_is_typed(figures):
    line = f"{STEEL} --rest z- --force z+ 30 0 -100"
    assert figures(line)["verdict"]["outcome"] == "holds"
    assert figures(f"{line} --friction 0.2")["verdict"]["outcome"] == "fails"


def test_every_kind_of_condition_survives_the_copied_command():
    holes = ds.Patch((1, 2, 3))
    conditions = (
        *(ds.Resting("z-", friction=0.2), ds.Against("x-"), ds.Against("y-", "y+", 0)),
        *(ds.Jaw("z+", "z-", 0.9), ds.Pin(holes), ds.Screw(holes), ds.Sliding("y+")),
        *(ds.Force("z+", (1, 2, 3), at=(4, 5, 6)), ds.Torque("x+", (0, -1, 0))),
    )
    _, arguments = parse(shlex.split(solve_line("a.stl", Simulation(conditions=conditions)))[1:])
    supports, (loads,), _ = conditions_of(arguments, block(), "mm")
    assert (*supports, *loads) == conditions


def test_an_infill_of_one_percent_survives_the_copied_command():
    study = Simulation(printing=ds.PrintSettings(infill=0.01))
    _, arguments = parse(shlex.split(solve_line("a.stl", study))[1:])
    assert print_options(arguments)["infill"] == 0.01


def test_a_permanent_load_on_a_material_with_its_own_creep_has_no_command():
    resin = ds.Material("2 GPa", 0.35, yield_strength="40 MPa", creep=0.3)
    with pytest.raises(ds.InputError, match="creep"):
        solve_line("a.stl", Simulation(material=resin, permanent=True))


def test_floors_that_face_different_ways_have_no_command():
    floors = (ds.Resting("z-"), ds.Resting("x-", up="x+"))
    with pytest.raises(ds.InputError, match="Python"):
        solve_line("a.stl", Simulation(conditions=floors))


def test_the_copied_command_reads_a_table_as_the_window_did():
    document, cloud = Document(lambda _: None), ds.Cloud(block().points)
    entry = Entry(
        cloud, "a.txt", source="a.txt", read_with=(("columns", "3,2,4"), ("decimal", ","))
    )
    document.change(None, Simulation(Part(cloud)), library=[entry])
    _, arguments = parse(shlex.split(study_command(document))[1:])
    assert (arguments.columns, arguments.decimal) == ("3,2,4", ",")


def test_figure_and_report(figures, tmp_path):
    figures(f"{STEEL} --figure beam.png --report beam.html")
    assert (tmp_path / "beam.png").read_bytes().startswith(b"\x89PNG")
    report = (tmp_path / "beam.html").read_text(encoding="utf-8")
    assert "safety factor" in report
    assert re.findall(r'<figure><img alt="(\w+)', report) == ["Fixed", "Force"]
    assert "Fixed on side x-, 100 mm²" in report


def test_camera_bracket_by_one_line(shared, figures):
    path = shared / "files" / "camera_bracket.stl"
    solid = ds.tetrahedralize(ds.read(path))
    setup = screwed_on(solid, "200 g")
    assert len(setup[0][0].region.parts) == 2  # the screws, not the camera's holes
    verdict = ds.Study(solid, "mm", *setup).solve(ds.Printed("PLA")).verdict()
    line = f"{shlex.quote(str(path))} --unit mm --material PLA --fix screws --hang far 200g"
    answer = figures(line)
    assert answer["verdict"]["outcome"] == verdict.outcome == "holds"
    assert answer["safety_factor"] == pytest.approx(verdict.factor)


def test_up_follows_the_file_through_a_solid(figures):
    box = block().boundary()
    ds.write("y.obj", ds.Surface(box.points, box.faces, metadata={"up_axis": "y"}))
    assert main(["mesh", "y.obj", "--size", "10", "--out", "y.vtu"]) == 0
    line = "y.vtu --unit mm --material steel --fix bottom --hang top 10N"
    for more, reaction in (("", (0, 10, 0)), ("--up z", (0, 0, 10))):
        answer = figures(f"{line} {more}")
        assert answer["reaction"] == pytest.approx(reaction, abs=1e-5)
        assert ("Took y as up" in str(answer["notes"])) == (not more)
    assert standing(ds.read("y.vtu"))[1] == [ds.Gravity("y-")]


def test_a_recorded_unit_needs_no_option(figures):
    ds.write("cm.vtu", ds.scale_to_length(block(), (0, 0, 0), (1, 0, 0), 1, "cm"))
    assert figures("cm.vtu --material steel --stand")["unit"] == "cm"
