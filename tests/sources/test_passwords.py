"""Every password here starts with `hunter` and ends with `zebra`, so a search finds any piece that leaks."""

import traceback
from urllib.parse import quote

import pytest

import featsift
from featsift.passwords import without_passwords
from featsift.spec.read import read_spec

PASSWORD = "hunter@:/?#& %zz'{zebra"
QUERY = "select sin(g * g) as a, cos(7 * g * g) as b, sin(g * g) + cos(3 * g * g) as y from generate_series(1, 60) g"
URLS = {
    "typed": f"postgresql://guarded:{PASSWORD}@SERVER",
    "encoded": f"postgres://guarded:{quote(PASSWORD, safe='')}@SERVER?sslmode=disable",
    "parameter": f"postgresql://guarded@SERVER?password={PASSWORD}&sslmode=disable",
    "encoded parameter": f"postgresql+psycopg://SERVER?user=guarded&password={quote(PASSWORD, safe='')}",
    "variable": "postgresql://guarded:${SECRET}@SERVER",
    "whole": "${WHOLE}",
}


@pytest.fixture(scope="module")
def server(postgres):
    postgres.execute(f"create role guarded login password $${PASSWORD}$$")
    return f"127.0.0.1:{postgres.port}/postgres"


def leaks(*texts):
    return [text for text in map(str, texts) if "hunter" in text or "zebra" in text]


@pytest.mark.slow
@pytest.mark.parametrize("form", URLS)
def test_every_form_of_a_password_connects_and_is_not_recorded(run, server, monkeypatch, form):
    monkeypatch.setenv("SECRET", PASSWORD)
    monkeypatch.setenv("WHOLE", URLS["typed"].replace("SERVER", server))
    manifest = run({"database": URLS[form].replace("SERVER", server), "query": QUERY})
    assert manifest.input.rows == 60 and not leaks(manifest.model_dump_json())


@pytest.mark.slow
def test_no_output_holds_the_password(cli, server, tmp_path, monkeypatch):
    url, query = URLS["typed"].replace("SERVER", server), ["--set", f"input.query={QUERY}"]
    quick = ["--set", "steps=[{method: pearson, k: 1}]", "--set", "evaluate=false"]
    said = [
        cli("select", url, "--target", "y", *query, *quick),
        cli("init", url, "--target", "y", *query),
    ]
    (output,) = (tmp_path / "runs").iterdir()
    said += [
        cli("run", output / "spec.yaml", "--direct", "--set", f"input.database={url}"),
        cli("apply", output, url, "--output", "new.parquet", "--checks", "checks.json", *query),
        cli("history", output),
        cli("explain", output),
    ]
    assert "Set PGPASSWORD" in cli("run", output / "spec.yaml", "--direct")[2]
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    said.append(cli("run", output / "spec.yaml", "--direct"))
    assert [status for status, _, _ in said] == [0] * 7, said
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert {"report.html", "spec.yaml", "manifest.json"} <= {file.name for file in files}
    assert not leaks(*said, *files, *(file.read_bytes() for file in files))


@pytest.mark.slow
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://tester:hunter%zz@zebra@SERVER",
        "postgresql://tester:hunter-zebra@SERVER?nonsense=1",
        "postgresql://tester:hunter-zebra@[::1/postgres",
        "postgresql://tester:hunter%00zebra@SERVER",
        "mysql+pymysql://tester:hunter-zebra@SERVER",
        "jdbc:postgresql://SERVER?password=hunter-zebra",
        "host=127.0.0.1 user=tester password=hunter-zebra dbname=shop",
        "password = 'hunter zebra' host=127.0.0.1",
    ],
)
def test_no_error_holds_the_password(cli, server, tmp_path, url):
    url = url.replace("SERVER", server)
    with pytest.raises(featsift.InputError) as raised:
        featsift.run({"input": {"database": url, "query": QUERY}, "output": tmp_path / "out"})
    assert not leaks(*traceback.format_exception(raised.value))
    query = ["--set", f"input.query={QUERY}"]
    said = [
        cli("select", url, "--target", "y"),
        cli("select", url, "--target", "y", *query),
        cli("run", url),
        cli("apply", url, url, "--output", "new.parquet"),
        cli("select", "a.csv", "--target", "y", "--set", url),
        cli("select", "a.csv", "--target", "y", "--set", f"seed={url}"),
        cli("select", "a.csv", "--target", "y", "--set", f"input={{database: {url}, query: [}}"),
        cli("select", "a.csv", "--target", "y", "--set", f"input.database={url}", "--set", "input.database=x"),
    ]
    assert {status for status, _, _ in said} == {2} and not leaks(*said, *tmp_path.rglob("*"))


def test_nor_does_a_misplaced_argument_or_a_printed_spec(cli, capsys):
    url = "postgresql://me:hunter-zebra@127.0.0.1/db"
    with pytest.raises(SystemExit):
        cli("verify", "out", url)
    assert not leaks(capsys.readouterr(), repr(read_spec({"input": {"database": url, "query": QUERY}})))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://me:a?b=c@host:5/db?user=x@y", "postgresql://me@host:5/db?user=x@y"),
        ("postgresql://host:5/db?password=a@b&sslpassword=c&port=1", "postgresql://host:5/db?port=1"),
        ("postgresql://me:a${B}@[::1]:5,other/db", "postgresql://me@[::1]:5,other/db"),
        ("postgresql:///db?pass%77ord=a", "postgresql:///db"),
        ("postgresql://me:${A}@host:${PORT}/db?password=${B}", None),
        ("s3://bucket/a:b@c.csv", None),
        ("unrecognized: s3://bucket/a mysql://me:a@host/db", "unrecognized: s3://bucket/a mysql://me@host/db"),
        ("postgresql://me:a://b:c@d@host/db", "postgresql://me@host/db"),
        ("select a::int from t where url like 'http://%' and at > '9:00' and mail like '%@test.com'", None),
        ("select * from t where user = 'me' and password = '' and port=1", None),
        ("lake/user=me/password=none/*.parquet", None),
        ("input.database=host=db port=1 password=a b", "input.database=host=db port=1"),
        ("Server=db;User Id=me;Password=a;", "Server=db;User Id=me"),
    ],
)
def test_only_the_password_is_left_out(url, shown):
    assert without_passwords(url) == (shown or url)
