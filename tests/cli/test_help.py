"""`--help` leads with the flags that most people need, and a command has only those that it obeys."""

import pytest


def test_the_flags_for_reading_files_and_the_models_rarer_ones_stand_apart(cli):
    common, _, rest = cli("ask", "--help").out.partition("More about the model:")
    model, _, reading = rest.partition("Reading files:")
    for panel, flags in ((common, ["-q", "--model "]), (model, ["--engine", "--threads"]), (reading, ["--sheet"])):
        assert all(flag in panel for flag in flags)
    assert "--sheet" not in common + model
    assert "--engine" not in common


@pytest.mark.parametrize(
    ("command", "flag"),
    [("ask", "--teacher=big"), ("chat", "--teacher=big"), ("chat", "--dry-run"), ("serve", "--dry-run")],
)
def test_a_flag_that_would_do_nothing_is_refused(cli, films, command, flag):
    result = cli(command, films, flag)
    assert result.status == 2
    assert "No such option" in result.err
