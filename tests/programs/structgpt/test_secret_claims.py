"""A claim is checked against a result in which whatever was calculated from a secret has a stand-in."""

from scripted import by_stage

import sourcewise


def test_the_check_of_a_claim_sees_a_count_and_no_secret(server, model, write):
    users = write("users.csv", "name,pin\nAda,7391\nBen,7392\n")
    server.script = by_stage(ChooseMethod="query", WriteSql="SELECT count(pin) AS n, max(pin) + 1 AS top FROM users")
    sourcewise.ask(users, "Two have one.", choices=["true", "false"], model=model)
    assert "row 1: 2 | [hidden 1]" in server.calls[-1].system
