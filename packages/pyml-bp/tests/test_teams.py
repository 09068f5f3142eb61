from collections import Counter

from pyml_bp.cpu.teams import TeamChooser


def work_by_size(chooser, pace):
    done = Counter()
    for _ in range(200):
        size, work = chooser.choose([4, 2, 1])
        chooser.record(size, work, work * pace[size])
        done[size] += work
    return {size: work / done.total() for size, work in done.items()}


def test_the_fastest_team_gets_nearly_all_work_even_when_that_changes():
    chooser = TeamChooser()
    assert work_by_size(chooser, {4: 3, 2: 2, 1: 4})[2] > 0.9
    assert work_by_size(chooser, {4: 9, 2: 8, 1: 4})[1] > 0.9
    assert work_by_size(chooser, {4: 1, 2: 8, 1: 4})[4] > 0.85
