"""A diagnosis in a pull request comment."""

from campaigns.cli.advice import advice_markdown
from runners.check import Checked
from runners.diagnosis.advice import Advice, Cause, Diagnosis, Kind
from runners.result import RunResult
from runners.spec import DEFAULT_ENGINE, EnvironmentSpec


def test_a_shared_diagnosis_is_told_once_as_text_and_within_the_limit():
    cause = Cause(kind=Kind.UNKNOWN, message="Ask @team <b>", file="main.tf", line=3, engine_message="```\x1b[2J")
    advice = Advice(diagnosis=Diagnosis(kind=cause.kind, message="", environment="dev", causes=(cause,)))
    environments = [
        Checked(
            name,
            EnvironmentSpec(name=name, path=name, engine=DEFAULT_ENGINE),
            RunResult.failure("No"),
            None,
            advice=advice,
        )
        for name in ("dev", "prod")
    ]
    assert advice_markdown(environments, 1000).split("\n\n") == [
        "\n#### Diagnosis of `dev` and `prod`",
        "Cause: Ask `@team` `<b>` `(main.tf:3)`",
        "````text\n```\\u001b[2J\n````\n",
    ]
    assert "More is left out" in advice_markdown(environments, 50)
