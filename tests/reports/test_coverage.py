"""The state that an editor shows for each heading, after runs that end in different ways."""

from coase.config.places import Places
from coase.service.exam_map import map_exam
from coase.service.sections import spec_coverage
from coase.syntax.source import Source
from coase_lsp.swarm.headings import compare_headings
from tests.support.exams import SETTINGS
from tests.support.repositories import git
from tests.support.scripts import FINISH, call, delegate, rewrite, task, write

SPEC = "# Hi\n\nSay hello.\n\n# Bye\n\nSay goodbye.\n\n## Waving\n\nWave.\n"


def headings(swarm, text=SPEC, path="SPEC.md"):
    places = Places.around(swarm.root)
    found = spec_coverage(places, [path]).specs[path]
    return {each.id: each for each in compare_headings(Source(path, text), found).headings}


def states(*arguments):
    return {id: each.state for id, each in headings(*arguments).items()}


def merge_branch(swarm):
    git(swarm.root, "merge", "--quiet", "--ff-only", swarm.state.branch)


def writes_a_file(turn):
    return FINISH if turn.step else write(turn.task, "x\n")


def test_a_failed_section_has_its_reason_and_a_nearer_task_wins_over_setting_aside(swarm, scripts):
    swarm.create()
    parts = task("hi", "hi", covers=["hi"]), task("wave", "wave", covers=["waving"])
    scripts["planner"] = [
        delegate(*parts),
        *[call("finish", summary=".", set_aside={"bye": "No."})] * 2,
    ]
    scripts["worker:wave"] = writes_a_file
    scripts["worker:hi"] = [call("give_up", reason="Too shy.")]
    swarm.run(SPEC)

    assert states(swarm) == {"hi": "failed", "bye": "set_aside", "waving": "verified"}
    assert "Too shy." in headings(swarm)["hi"].version.reason
    assert not any(each.to_rebuild for each in headings(swarm).values())


def test_a_title_that_is_set_aside_and_partly_built_does_not_set_its_other_parts_aside(
    swarm, scripts
):
    swarm.create()
    spec = f"{SPEC}\n## Bowing\n\nBow.\n"
    finish = call("finish", summary=".", set_aside={"hi": "No.", "bye": "No."})
    scripts["planner"] = [
        delegate(task("wave", "wave", covers=["waving"])),
        finish,
        call("give_up", reason="Nobody bows."),
    ]
    scripts["worker:wave"] = writes_a_file
    swarm.run(spec)

    found = states(swarm, spec)
    assert (found["bye"], found["bowing"]) == ("set_aside", "uncovered")


def test_a_selection_leaves_the_rest_uncovered_and_a_stopped_rebuild_hides_nothing(swarm, scripts):
    swarm.create(run={"mode": "solo"})
    scripts["planner"] = writes_a_file
    swarm.run(SPEC, selection=(1, 3))
    merge_branch(swarm)
    assert states(swarm) == {"hi": "verified", "bye": "uncovered", "waving": "uncovered"}
    assert headings(swarm)["hi"].version.files == 1

    edited = SPEC.replace("hello", "hullo")
    scripts["planner"] = [scripts.once(scripts.over.is_set, FINISH)]
    swarm.start(edited, changed=True)
    swarm.stop()

    assert states(swarm, edited)["hi"] == "unfinished" and headings(swarm, edited)["hi"].to_rebuild
    assert states(swarm)["hi"] == "verified" and not headings(swarm)["hi"].to_rebuild


def test_a_task_for_a_whole_chapter_is_listed_only_where_no_other_is_nearer(swarm, scripts):
    swarm.create()
    scripts.plan(task("all", "all", covers=["hi", "bye"]), task("wave", "wave", covers=["waving"]))
    scripts["worker"] = writes_a_file
    swarm.run(SPEC)

    assert [each.version.tasks for each in headings(swarm).values()] == [1, 1, 1]
    assert set(states(swarm).values()) == {"unapplied"}


def test_headings_of_one_name_in_two_files_are_told_apart(swarm, scripts):
    swarm.create()
    texts = {"a.md": "# Goals\n\nThis.\n", "b.md": "# Goals\n\nThat.\n"}
    aside = call("finish", summary=".", set_aside={"goals": "Not now."})
    scripts["planner"] = [delegate(task("that", "that", covers=["b-goals"])), aside]
    scripts["worker"] = writes_a_file
    swarm.run(texts)
    merge_branch(swarm)

    assert states(swarm, texts["a.md"], "a.md") == {"goals": "set_aside"}
    assert states(swarm, texts["b.md"], "b.md") == {"goals": "verified"}


def test_a_heading_shows_the_exam_of_the_run_that_last_examined_its_words(swarm, scripts):
    def examine(**word_by_sections):
        files = [write(f"exam1_{w}.sh", f"grep -q {w} words\n") for w in word_by_sections.values()]
        checks = [
            {"covers": sections.split("_"), "check": f"sh exam1_{word}.sh"}
            for sections, word in word_by_sections.items()
        ]
        scripts["examiner"] = [[*files, call("finish", summary="Set.", checks=checks)]]

    def exams(text):
        found = headings(swarm, text).items()
        return {id: each.exam and (each.exam.state, each.exam.run) for id, each in found}

    swarm.create(**SETTINGS, exam={"rounds": 1})
    scripts.plan(task("all", "words", covers=["hi", "bye"]))
    scripts["worker:all"] = [write("words", "hello goodbye\n"), FINISH]
    examine(hi="hello", bye_waving="goodbye")
    first, edited = ("proven", swarm.run(SPEC).run), SPEC.replace("goodbye", "adieu")
    merge_branch(swarm)
    assert exams(edited) == {"hi": first, "bye": None, "waving": first}

    scripts.plan(task("adieu", "words", covers=["bye"]))
    scripts["worker:adieu"] = [rewrite("words", "hello adieu\n"), FINISH]
    examine(bye="adieu", waving="wave")
    run = swarm.run(edited, changed=True).run
    assert exams(edited) == {"hi": first, "bye": ("proven", run), "waving": ("failed", run)}
    assert exams(SPEC)["bye"] == first
    tree = map_exam(Places.around(swarm.root), ("SPEC.md",)).sections
    assert [(check.at.path, check.at.run) for each in tree for check in each.checks] == [
        ("exam1_hello.sh", None),
        ("exam1_adieu.sh", run),
        ("exam1_wave.sh", run),
    ]
