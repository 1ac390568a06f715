"""What a Prefect server is told about a run on a database."""

import json

import polars as pl
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]

QUERY = "select sin(g) as a, cos(g) as b, cos(g * g) as y from generate_series(1, 60) g where {date} > '2020-1-1'"
SCRIPT = """
import sys
from featsift.flows.application import apply
from featsift.flows.selection import select
url, query = sys.argv[1:]
apply("out", {"database": url, "query": query}, "made.parquet")
wrong = [f"input.database={url.replace('tester', 'nobody')}", f"input.query={query}"]
print(select.with_options(retries=1)("out.yaml", wrong, return_state=True).message)
"""


def test_no_password_reaches_prefect(served, postgres):
    url, query = postgres.url, ["--set", f"input.query={QUERY}"]
    spec = served.spec("out", input={"database": "sqlite:///none.db", "query": QUERY}, steps=[{"method": "variance"}])
    typed = ["--set", f"input.database={url}"]
    said = [
        served.call("featsift", "run", spec, *typed, *query),
        served.call("python", "-c", SCRIPT, url, QUERY),
        served.call("featsift", "serve", spec, "--interval", "60", *typed),
    ]
    assert [status for status, _, _ in said] == [0, 0, 2], said
    assert "password authentication failed" in said[1][1] and "Write ${NAME} in its place" in said[2][2]
    assert pl.read_parquet(served.folder / "made.parquet").shape == (60, 2)

    def logs():
        found = served.ask("logs/filter", sort="TIMESTAMP_DESC")
        return "password authentication failed" in str(found) and found

    told = [served.ask(f"{kind}/filter") for kind in ("flow_runs", "task_runs", "artifacts", "deployments", "events")]
    assert json.dumps(told[0]).count(url.replace(f":{postgres.password}", "")) == 2
    assert postgres.password not in str([said, told, served.until(logs)])
    files = [file for folder in (served.folder, served.home) for file in folder.rglob("*") if file.is_file()]
    assert "prefect.db" in {file.name for file in files}
    assert not [file for file in files if postgres.password.encode() in file.read_bytes()]


def test_a_cancelled_flow_stops_its_query_and_does_not_try_again(served, postgres):
    """A worker cancels a flow run by sending SIGTERM to its process."""
    sleeping = "select pid from pg_stat_activity where wait_event = 'PgSleep'"
    served.spec("slow", input={"database": postgres.url, "query": "select pg_sleep(600)::text as y"})
    process = served.start("python", "-c", "from featsift.flows.selection import select; select('slow.yaml')")
    served.until(lambda: postgres.execute(sleeping))
    process.terminate()
    _, _, err = served.finish(process)
    assert "aborted by a termination signal" in err and "Retry" not in err, err
    assert not postgres.execute(sleeping)
