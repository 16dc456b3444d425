"""The packed client, from a project outside the checkout. Its own tests are in node/."""

import inspect
import json
import uuid

import pytest
from pydantic.alias_generators import to_camel

from compat.examples import examples
from memstream._transport import endpoint
from memstream.client import Methods
from support.programs import first_example, run


@pytest.mark.parametrize("name", ["client", "agent"])
def test_it_works_against_a_server(node_project, user_env, name):
    run("node", "--test", f"dist/{name}.test.js", cwd=node_project, env=user_env(name))


@pytest.mark.parametrize("name", examples("ts"))
def test_a_releases_documented_example_still_runs(node_project, user_env, name):
    example = examples("ts")[name]
    script = example["given"] + example["code"] + example["then"]
    output = run(
        "node",
        "--input-type=module",
        input=script,
        cwd=node_project,
        env=user_env(uuid.uuid4().hex),
    )
    assert example["prints"] and all(line in output for line in example["prints"].splitlines())


def test_the_guides_example_prints_its_output(node_project, user_env):
    code, output = first_example("typescript", "ts")
    env = user_env("guide")
    assert run("node", "--input-type=module", input=code, cwd=node_project, env=env) == output


def test_it_has_every_route_of_the_python_client(node_project):
    """A method is named after its route's function, so give the Python method that name."""
    wanted = {}
    for name, member in inspect.getmembers_static(Methods):
        if isinstance(member, endpoint):
            parameters = inspect.signature(member.build).parameters.values()
            required = [p for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
            call = member.build(**{parameter.name: "x" for parameter in required})
            wanted[to_camel(name)] = ["GET" if call.body is None else "POST", call.path, call.slow]
    found = json.loads(run("node", "dist/routes.js", cwd=node_project))
    assert "addNote" in wanted
    assert {name: found.get(name) for name in wanted} == wanted


def test_it_depends_on_nothing(node_project):
    installed = json.loads((node_project / "node_modules/memstream/package.json").read_text())
    assert not {"dependencies", "peerDependencies", "optionalDependencies"} & installed.keys()
